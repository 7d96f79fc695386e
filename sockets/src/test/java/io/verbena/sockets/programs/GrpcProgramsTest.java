package io.verbena.sockets.programs;

import static io.verbena.sockets.programs.CounterAssertions.assertUpgraded;

import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("slow")
final class GrpcProgramsTest {
    @Test
    void theBytesOfShadedNettyOnNioLeaveTcp() throws Exception {
        try (AgentProcess server = start();
                AgentProcess client = start(server.child().awaitOutput("listening at "))) {
            ClientDriver.runUntilOffTcp(client);

            assertUpgraded(client.terminate(), 2 * Payloads.BYTES_PER_PASS);
            assertUpgraded(server.terminate(), 2 * Payloads.BYTES_PER_PASS);
        }
    }

    /** Netty would otherwise choose its native transport, which bypasses the JDK's sockets. */
    private static AgentProcess start(String... arguments) {
        List<String> onNio = List.of("-Dio.grpc.netty.shaded.io.netty.transport.noNative=true");
        return AgentProcess.start(/* hasAgent= */ true, onNio, GrpcEcho.class, arguments);
    }
}
