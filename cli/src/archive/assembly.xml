<?xml version="1.0" encoding="UTF-8"?>
<assembly xmlns="http://maven.apache.org/ASSEMBLY/2.2.0">
  <id>archive</id>
  <formats>
    <format>tar.gz</format>
  </formats>
  <files>
    <file>
      <source>src/archive/verbena</source>
      <outputDirectory>bin</outputDirectory>
      <fileMode>0755</fileMode>
    </file>
    <file>
      <source>${project.build.directory}/verbena-cli-all.jar</source>
      <outputDirectory>lib</outputDirectory>
      <destName>verbena.jar</destName>
    </file>
    <file>
      <source>../scripts/find-jdk.sh</source>
      <outputDirectory>lib</outputDirectory>
    </file>
    <file>
      <source>../LICENSE</source>
    </file>
  </files>
</assembly>
