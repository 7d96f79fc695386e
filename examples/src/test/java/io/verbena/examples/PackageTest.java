package io.verbena.examples;

import static io.verbena.testing.SourceTree.ROOT;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.ManualPages;
import io.verbena.testing.ReservedPort;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What users get from a fresh clone of the last commit. It installs into a Maven repository of its own. */
@Tag("system")
@Timeout(value = 10, unit = MINUTES)
@Execution(ExecutionMode.SAME_THREAD)
class PackageTest {
    private static final String PERF = " perf msg-lat stream-lat --verify --seconds 0.01 --warm-up 0 --json";

    @TempDir
    static Path folder;

    private static List<String> installLog;

    @BeforeAll
    @Timeout(value = 15, unit = MINUTES)
    static void cloneAndInstall() throws Exception {
        Path usual = Path.of(System.getProperty("localRepository"));
        linkAllBut("io", usual, folder.resolve("repository"));
        linkAllBut("verbena", usual.resolve("io"), folder.resolve("repository/io"));
        run("git -c 'safe.directory=*' clone -q 'file://%s' clone".formatted(ROOT));
        installLog = run("clone/build install -Dmaven.repo.local=$PWD/repository");
        run("clone/build -Dquick -pl cli -am package");
    }

    private static void linkAllBut(String name, Path from, Path to) throws IOException {
        Files.createDirectories(to);
        try (Stream<Path> entries = Files.list(from)) {
            for (Path entry : entries.filter(each -> !each.endsWith(name)).toList())
                Files.createSymbolicLink(to.resolve(entry.getFileName()), entry);
        }
    }

    private static List<String> run(String script) throws InterruptedException {
        var command = new ProcessBuilder("bash", "-ec", script).directory(folder.toFile());
        command.environment().put("JAVA_HOME", System.getProperty("java.home"));
        try (ChildProcess child = ChildProcess.start(command)) {
            assertThat(child.awaitExit(Duration.ofMinutes(10))).as("%s", child).isZero();
            return child.output();
        }
    }

    @Test
    void installingRunsNoTestAndBuildsOnlyTheLibraries() {
        assertThat(installLog)
                .anyMatch(line -> line.contains("Tests are skipped"))
                .noneMatch(line -> line.contains("Tests run:") || line.contains("verbena-spark"));
    }

    @Test
    void installingLeavesTheAgentWhereTheManualSays() throws InterruptedException {
        String agent = "-javaagent:clone/sockets/target/verbena-sockets.jar";
        assertThat(run("VERBENA_SOCKETS_LOG=loud $JAVA_HOME/bin/java " + agent + " -version 2>&1"))
                .anyMatch(line -> line.startsWith("verbena-sockets: "));
    }

    @Test
    void inCiACheckoutWithoutTheLastReleaseFailsTheBuild() throws InterruptedException {
        run("git clone -q --depth 1 file://$PWD/clone shallow");

        assertThat(run("CI=true shallow/build 2>&1 || echo failed"))
                .satisfiesExactly(
                        reason -> assertThat(reason).contains("The API cannot be compared", "full git clone"),
                        status -> assertThat(status).isEqualTo("failed"));
    }

    @Test
    void eachLibraryHasItsSourcesJavadocAndModuleName() throws InterruptedException {
        for (String module : List.of("core", "etcd", "micrometer", "netty", "sockets")) {
            String jar = "repository/io/verbena/verbena-%s/0.2.0/verbena-%s-0.2.0".formatted(module, module);
            assertThat(run("$JAVA_HOME/bin/jar -tf %s-sources.jar".formatted(jar)))
                    .anyMatch(name -> name.endsWith(".java"));
            assertThat(run("$JAVA_HOME/bin/jar -tf %s-javadoc.jar".formatted(jar)))
                    .anyMatch(name -> name.endsWith("package-summary.html"));
            assertThat(run("$JAVA_HOME/bin/jar --describe-module --file %s.jar".formatted(jar)))
                    .anyMatch(line -> line.matches(
                            "io\\.verbena%s\\b[@ ].*".formatted(module.equals("core") ? "" : "\\." + module)));
        }
    }

    @Test
    void aProjectOutsideRunsOnTheClassPathAndOnTheModulePath() throws InterruptedException {
        run("cp -r '%s' .".formatted(ROOT.resolve("examples/src/test/resources/outsider")));
        run(
                "mvn -B -q -f outsider -Dmaven.repo.local=$PWD/repository compile org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath -Dmdep.outputFile=$PWD/jars");
        String java = "$JAVA_HOME/bin/java --illegal-native-access=deny ";
        String path = " outsider/target/classes:$(cat jars) ";
        assertThat(run(java + "--enable-native-access=ALL-UNNAMED -cp" + path + "org.example.Outsider"))
                .containsExactly("7.0");
        assertThat(run(java + "--enable-native-access=io.verbena -p" + path + "-m outsider/org.example.Outsider"))
                .containsExactly("7.0");
    }

    @Test
    void theGuidesFirstProgramRunsAsThePageSays() throws Exception {
        String page = ManualPages.page("guide/first-program");
        Files.writeString(
                folder.resolve("GreetingServer.java"),
                ManualPages.samples("java", page).get(0));
        Files.writeString(
                folder.resolve("GreetingClient.java"),
                ManualPages.samples("java", page).get(1));
        try (var port = new ReservedPort()) {
            List<String> commands = ManualPages.samples("sh", ManualPages.section(page, "Running them")).stream()
                    .map(sample -> sample.strip().replace("~/.m2", "$PWD").replace("7000", "" + port.number()))
                    .toList();

            // The request waits for the server to start, and the server ends cleanly on SIGTERM.
            assertThat(run("PATH=$JAVA_HOME/bin:$PATH; %s > server.log 2>&1 & trap \"kill $!; wait\" EXIT; %s 2>&1"
                            .formatted(commands.get(0), commands.get(1))))
                    .isEqualTo(
                            ManualPages.samples("text", page).getFirst().lines().toList());
            assertThat(folder.resolve("server.log")).hasContent("listening on port " + port.number());
        }
    }

    @Test
    void theUnpackedArchiveRunsThroughALink() throws InterruptedException {
        run(
                "mkdir 'some where'; tar -xzf clone/cli/target/quick/verbena.tar.gz -C 'some where'; ln -s 'some where/verbena/bin/verbena' link");
        assertThat(run("./link" + PERF)).hasSize(2).allMatch(line -> line.contains("mean_us"));
        assertThat(run("./link --version")).singleElement().asString().contains("0.2.0");
    }

    /** From a jar, because a class in a folder takes a descriptor to load. Each limit is met at another step. */
    @ParameterizedTest
    @ValueSource(ints = {21, 23, 24, 25})
    void aDescriptorLimitThatIsTooLowIsNamed(int limit) throws InterruptedException {
        run("tar -xzf clone/cli/target/quick/verbena.tar.gz verbena/lib/verbena.jar");
        assertThat(run(
                        "ulimit -n %d; ! $JAVA_HOME/bin/java -jar verbena/lib/verbena.jar perf msg-lat get-lat -d shm -s 20k --seconds 0.01 2>&1"
                                .formatted(limit)))
                .anyMatch(line -> line.contains("ulimit -n"));
    }

    @Test
    void theCloneRunsPerf() throws InterruptedException {
        assertThat(run("clone/verbena" + PERF)).hasSize(2).allMatch(line -> line.contains("mean_us"));
    }
}
