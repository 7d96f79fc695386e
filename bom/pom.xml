<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <!-- It has no parent, whose versions of other libraries it would force on its users. -->
  <groupId>io.verbena</groupId>
  <artifactId>verbena-bom</artifactId>
  <version>0.2.0</version>
  <packaging>pom</packaging>
  <name>Verbena BOM</name>
  <description>The versions of Verbena's libraries</description>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.verbena</groupId>
        <artifactId>verbena-core</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.verbena</groupId>
        <artifactId>verbena-etcd</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.verbena</groupId>
        <artifactId>verbena-micrometer</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.verbena</groupId>
        <artifactId>verbena-netty</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>io.verbena</groupId>
        <artifactId>verbena-sockets</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <plugins>
      <!-- Only so that "spotless:apply" finds it in every module. -->
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.11.0</version>
      </plugin>
    </plugins>
  </build>
</project>
