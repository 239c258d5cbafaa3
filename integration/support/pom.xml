<?xml version="1.0" encoding="UTF-8"?>
<!-- Delta's jars, Avro's source and Unity's client, for the Spark tests. The versions go with delta-spark and pyspark in requirements.txt. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakemerge</groupId>
  <artifactId>integration</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <delta.version>4.4.1</delta.version>
    <unity.version>0.6.0</unity.version>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>2.8</version>
        <configuration>
          <!-- pyspark brings all that these depend on for tables named by path. -->
          <artifactItems>
            <artifactItem>
              <groupId>io.delta</groupId>
              <artifactId>delta-spark_4.2_2.13</artifactId>
              <version>${delta.version}</version>
            </artifactItem>
            <artifactItem>
              <groupId>io.delta</groupId>
              <artifactId>delta-storage</artifactId>
              <version>${delta.version}</version>
            </artifactItem>
            <artifactItem>
              <groupId>io.delta</groupId>
              <artifactId>delta-kernel-api</artifactId>
              <version>${delta.version}</version>
            </artifactItem>
            <artifactItem>
              <groupId>org.apache.spark</groupId>
              <artifactId>spark-avro_2.13</artifactId>
              <version>4.2.0</version>
            </artifactItem>
            <artifactItem>
              <groupId>io.unitycatalog</groupId>
              <artifactId>unitycatalog-client</artifactId>
              <version>${unity.version}</version>
            </artifactItem>
            <artifactItem>
              <groupId>io.unitycatalog</groupId>
              <artifactId>unitycatalog-hadoop</artifactId>
              <version>${unity.version}</version>
            </artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
