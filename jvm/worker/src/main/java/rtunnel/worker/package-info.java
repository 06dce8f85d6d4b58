/**
 * What the jars of all engines share. It depends on none of the engines.
 *
 * <ul>
 *   <li>{@code Outline} describes the job that rtunnel has put into the jar.
 *   <li>{@code Worker} is a child process, which speaks in {@code Frame}s and fails with a {@code
 *       JobFault}. {@code Binary} unpacks its program.
 *   <li>{@code ClientLink} reaches the rtunnel process that submitted the job.
 * </ul>
 */
package rtunnel.worker;
