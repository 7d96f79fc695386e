package io.verbena.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;

/**
 * Lines of text between a benchmark's leader and a follower process that the leader has started. They travel on a
 * socket, which leaves standard output free for the JVM's diagnostics. {@link CommandLoop} bounds the leader's
 * waits, and a follower's waits end with the leader.
 */
final class ControlChannel {
    private static final String PORT_PROPERTY = "verbena.bench.leaderPort";
    private static final int POLLS_PER_CHECK = 64;

    private final Socket socket;
    private final BufferedReader input;

    private ControlChannel(Socket socket) throws IOException {
        this.socket = socket;
        socket.setTcpNoDelay(true);
        input = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
    }

    static boolean isFollower() {
        return System.getProperty(PORT_PROPERTY) != null;
    }

    /** Runs {@code main} in a new JVM on the {@link FarHost}, with this JVM's options and class path. */
    static ControlChannel startFollower(Class<?> main, String... arguments) throws IOException {
        return startFollower(ManagementFactory.getRuntimeMXBean().getInputArguments(), main, arguments);
    }

    static ControlChannel startFollower(List<String> jvmOptions, Class<?> main, String... arguments)
            throws IOException {
        try (var listener = new ServerSocket(0, 1, FarHost.nearAddress())) {
            List<String> options = new ArrayList<>(jvmOptions);
            options.add("-D%s=%d".formatted(PORT_PROPERTY, listener.getLocalPort()));
            new ProcessBuilder(FarHost.command(Subprocess.java(options, main, List.of(arguments))))
                    .redirectOutput(ProcessBuilder.Redirect.INHERIT)
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
            return new ControlChannel(listener.accept());
        }
    }

    static ControlChannel toLeader() throws IOException {
        CommandLoop.haltOnFailureOrWithParent();
        return new ControlChannel(
                new Socket(FarHost.nearAddress(), Integer.parseInt(System.getProperty(PORT_PROPERTY))));
    }

    void send(Object line) throws IOException {
        socket.getOutputStream().write((line + "\n").getBytes(UTF_8));
    }

    /** A follower ends here once its leader has gone. */
    String receive() throws IOException {
        String line = input.readLine();
        if (line != null) return line;
        if (isFollower()) Runtime.getRuntime().halt(0);
        throw new EOFException("The benchmark's other process has ended.");
    }

    /** Polls while it waits, because the other process may need this one's polls to get as far as its line. */
    String receivePolling(Runnable poll) throws IOException {
        while (!input.ready()) {
            for (int i = 0; i < POLLS_PER_CHECK; i++) poll.run();
        }
        return receive();
    }
}
