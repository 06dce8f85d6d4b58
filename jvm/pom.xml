<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>rtunnel</groupId>
  <artifactId>rtunnel-jvm</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>What the jars of all engines have in common</description>

  <modules>
    <module>flink</module>
    <module>spark</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <!-- Flink up to 1.20 and Spark 3 still run on Java 8. -->
    <maven.compiler.release>8</maven.compiler.release>
    <build.folder>${project.basedir}/../../target/jvm</build.folder>
    <!-- This is compiled into each jar, which so stays one file. -->
    <worker.sources>${project.basedir}/../worker/src/main/java</worker.sources>
  </properties>

  <build>
    <directory>${build.folder}/${project.artifactId}</directory>
    <finalName>${project.artifactId}</finalName>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <compileSourceRoots>${project.build.sourceDirectory},${worker.sources}</compileSourceRoots>
          <failOnWarning>true</failOnWarning>
          <compilerArgs>
            <arg>-Xlint:all,-options,-path</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <groupId>com.spotify.fmt</groupId>
        <artifactId>fmt-maven-plugin</artifactId>
        <version>2.25</version>
        <configuration>
          <additionalSourceDirectories>${worker.sources}</additionalSourceDirectories>
          <style>aosp</style>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <sourceDirectories>${project.build.sourceDirectory},${worker.sources}</sourceDirectories>
          <checkstyleRules>
            <module name="Checker">
              <module name="RegexpMultiline">
                <property name="format" value="(?s)package rtunnel\.worker;.*([Ff]link|[Ss]park)"/>
                <property name="message" value="rtunnel.worker is for every engine, and must not name one"/>
              </module>
              <module name="TreeWalker">
                <module name="AvoidStarImport"/>
                <module name="EmptyCatchBlock"/>
                <module name="EqualsHashCode"/>
                <module name="FallThrough"/>
                <module name="MissingSwitchDefault"/>
                <module name="NeedBraces"/>
                <module name="StringLiteralEquality"/>
                <module name="UnusedImports"/>
                <module name="UnusedLocalVariable"/>
              </module>
            </module>
          </checkstyleRules>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
