<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>rtunnel</groupId>
    <artifactId>rtunnel-jvm</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>rtunnel-flink</artifactId>
  <description>Runs rtunnel's stages on Apache Flink, each in a child process</description>

  <dependencies>
    <!-- The jar uses only what Flink 1.12 to 2.x have in common; see Versions.java for the rest. -->
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-streaming-java</artifactId>
      <version>1.20.5</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
