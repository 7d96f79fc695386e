package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.Child;
import io.verbena.transport.Testbed;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.junit.jupiter.api.Test;

class ProcessLimitTest {
    @Test
    void outOfDescriptorsAConnectNamesTheLimitAndWorksAgainAfterARelease() throws Exception {
        List<String> limited = List.of("bash", "-c", "ulimit -n 120 -l 0 && exec \"$@\"", "-");
        try (var loopback = new Loopback(Testbed.options());
                Child child = Child.start(Child.under(
                        limited,
                        Child.javaCommand(
                                ProcessLimitTest.class,
                                "" + loopback.listener.address().getPort())))) {
            assertThat(child.awaitOutput("with none: ")).contains("ulimit -n");

            assertThat(child.awaitOutput("with all: ")).isEqualTo("shm");
            assertThat(child.output()).anyMatch(line -> line.startsWith("with few: tcp") && line.contains("ulimit -n"));
        }
    }

    public static void main(String[] arguments) throws Exception {
        int port = Integer.parseInt(arguments[0]);
        BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open();
        // Loading a class takes a descriptor too.
        preload(Path.of(
                Hello.class.getProtectionDomain().getCodeSource().getLocation().toURI()));
        endpoint.connect("127.0.0.1", port);
        Deque<FileInputStream> hoard = new ArrayDeque<>();
        try {
            while (hoard.size() < 1000) hoard.add(new FileInputStream("/dev/null"));
        } catch (IOException _) {
            report("with none: ", endpoint, port);
        }
        do hoard.remove().close();
        while (!report("with few: ", endpoint, port));
        for (FileInputStream file : hoard) file.close();
        report("with all: ", endpoint, port);
    }

    private static void preload(Path root) throws IOException {

        try (var files = Files.walk(root.resolve("io/verbena"))) {
            for (Path file :
                    files.filter(each -> each.toString().endsWith(".class")).toList())
                Class.forName(
                        ProcessLimitTest.class.getModule(),
                        root.relativize(file).toString().replace('/', '.').replace(".class", ""));
        }
    }

    private static boolean report(String prefix, BlockingStreamEndpoint endpoint, int port) {
        try {
            System.out.println(prefix + endpoint.connect("127.0.0.1", port).path());
            return true;
        } catch (IOException failure) {
            System.out.println(prefix + failure.getMessage());
            return false;
        }
    }
}
