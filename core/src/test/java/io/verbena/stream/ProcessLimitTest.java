package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.DescriptorExhaustion;
import io.verbena.transport.Testbed;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class ProcessLimitTest {
    @Test
    void outOfDescriptorsAConnectNamesTheLimitAndWorksAgainAfterARelease() throws Exception {
        try (var loopback = new LoopbackServer(Testbed.options());
                ChildProcess child = DescriptorExhaustion.startChild(
                        ProcessLimitTest.class, "" + loopback.listener.address().getPort())) {
            assertThat(child.awaitOutput("with none: ")).contains("ulimit -n");

            assertThat(child.awaitOutput("with all: ")).isEqualTo("shm");
            assertThat(child.output()).anyMatch(line -> line.startsWith("with few: tcp") && line.contains("ulimit -n"));
        }
    }

    public static void main(String[] arguments) throws Exception {
        int port = Integer.parseInt(arguments[0]);
        BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open();
        DescriptorExhaustion.preloadClasses(Hello.class);
        endpoint.connect("127.0.0.1", port);
        try (var exhaustion = new DescriptorExhaustion()) {
            report("with none: ", endpoint, port);
            do exhaustion.releaseOne();
            while (!report("with few: ", endpoint, port));
        }
        report("with all: ", endpoint, port);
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
