package io.verbena.etcd;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.ThreadLocalRandom;

final class Ports {
    private Ports() {}

    /** Below the range from which connections take their ports, so that none takes it while its server restarts. */
    static int free() {
        for (int attempt = 0; attempt < 1000; attempt++) {
            try (var socket = new ServerSocket(
                    ThreadLocalRandom.current().nextInt(10_000, 30_000), 1, InetAddress.getLoopbackAddress())) {
                return socket.getLocalPort();
            } catch (IOException _) {
                // Taken.
            }
        }
        throw new AssertionError("No port is free");
    }
}
