/**
 * Runs an rtunnel job as one Spark job of one stage. No row passes through the JVM.
 *
 * <ul>
 *   <li>{@code Main} starts Spark, and tells the client how the job has ended.
 *   <li>{@code Driver} collects the splits, runs the tasks and commits their results.
 *   <li>{@code Chain} is one task. {@code RunningTasks} counts those.
 *   <li>{@code SparkWorker} is the child process of the driver or of a task.
 * </ul>
 */
package rtunnel.spark;
