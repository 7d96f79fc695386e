package io.verbena.sockets.programs;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Map;

/**
 * The main loop of a client program. For each line of its input it moves the {@link Payloads} of one pass, and prints
 * how many bytes the agent has counted on TCP so far. {@link ClientDriver} is the test's side.
 */
final class ClientLoop {
    static final String PASSED = "passed, bytes on TCP: ";

    interface Pass {
        void move(List<byte[]> payloads) throws Exception;
    }

    interface Echo {
        byte[] call(byte[] payload) throws Exception;
    }

    private ClientLoop() {}

    /** Checks that every payload comes back as it was sent. */
    static void runEchoes(Echo echo) throws Exception {
        run(payloads -> {
            for (byte[] payload : payloads) Payloads.check(echo.call(payload), payload);
        });
    }

    static void run(Pass pass) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (int number = 0; input.readLine() != null; number++) {
            pass.move(Payloads.of(number));
            System.out.println(PASSED + tcpBytes());
        }
    }

    private static Object tcpBytes() throws ReflectiveOperationException {
        try {
            Class<?> agent = Class.forName("io.verbena.sockets.VerbenaSockets");
            return ((Map<?, ?>) agent.getMethod("counters").invoke(null)).get("bytes.tcp");
        } catch (ClassNotFoundException _) {
            return "not counted";
        }
    }
}
