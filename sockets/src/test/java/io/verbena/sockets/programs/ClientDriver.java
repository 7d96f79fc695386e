package io.verbena.sockets.programs;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Has client programs run passes of their {@link ClientLoop}. A client that finds a wrong byte fails the test. */
final class ClientDriver {
    private static final Duration UPGRADE_TIMEOUT = Duration.ofSeconds(30);

    private ClientDriver() {}

    /** Runs one pass in all the clients at once, and returns each client's count of bytes on TCP. */
    static List<String> runPass(AgentProcess... clients) throws IOException, InterruptedException {
        for (AgentProcess client : clients) client.child().println("");
        List<String> tcpBytes = new ArrayList<>();
        for (AgentProcess client : clients) tcpBytes.add(client.child().awaitOutput(ClientLoop.PASSED));
        return tcpBytes;
    }

    /**
     * Runs passes until one has added no byte to any client's count for TCP. A connection begins on TCP, so the earlier
     * passes check the bytes around its upgrade.
     */
    static void runUntilOffTcp(AgentProcess... clients) throws IOException, InterruptedException {
        List<String> before = runPass(clients);
        long deadline = System.nanoTime() + UPGRADE_TIMEOUT.toNanos();
        for (List<String> after = runPass(clients); !after.equals(before); after = runPass(clients)) {
            if (System.nanoTime() - deadline > 0)
                throw new AssertionError(
                        "The bytes on TCP still grow, from %s to %s: %s".formatted(before, after, List.of(clients)));
            before = after;
        }
    }
}
