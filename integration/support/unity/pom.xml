<?xml version="1.0" encoding="UTF-8"?>
<!-- The open-source Unity Catalog server, without what only clouds and metrics need. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakemerge</groupId>
  <artifactId>unity</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>com.linecorp.armeria</groupId>
      <artifactId>armeria</artifactId>
      <version>1.40.0</version>
    </dependency>
    <dependency>
      <groupId>io.unitycatalog</groupId>
      <artifactId>unitycatalog-server</artifactId>
      <version>0.8.0</version>
      <exclusions>
        <exclusion><groupId>com.amazonaws</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>com.azure</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>com.google.cloud</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>io.netty</groupId><artifactId>netty-all</artifactId></exclusion>
        <exclusion><groupId>io.netty</groupId><artifactId>netty-tcnative-boringssl-static</artifactId></exclusion>
        <exclusion><groupId>org.apache.hadoop</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.apache.iceberg</groupId><artifactId>iceberg-azure</artifactId></exclusion>
        <exclusion><groupId>org.apache.iceberg</groupId><artifactId>iceberg-gcp</artifactId></exclusion>
        <exclusion><groupId>org.casbin</groupId><artifactId>jdbc-adapter</artifactId></exclusion>
        <exclusion><groupId>software.amazon.awssdk</groupId><artifactId>netty-nio-client</artifactId></exclusion>
        <exclusion><groupId>com.linecorp.armeria</groupId><artifactId>armeria-prometheus1</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
