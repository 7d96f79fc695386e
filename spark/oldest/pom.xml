<?xml version="1.0" encoding="UTF-8"?>
<!-- Lists the jars of the oldest Spark that the plug-in supports, on which the tests run the jar that was built for the newest.
     It has no parent, whose versions of libraries would replace Spark's own. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.verbena</groupId>
  <artifactId>verbena-spark-oldest</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <name>Verbena's oldest Spark</name>

  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_2.13</artifactId>
      <version>4.2.1</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.11.0</version>
        <executions>
          <execution>
            <goals>
              <goal>build-classpath</goal>
            </goals>
            <configuration>
              <outputFile>${project.build.directory}/spark.classpath</outputFile>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
