package io.verbena.sockets.programs;

import io.verbena.testing.ChildProcess;
import io.verbena.transport.Context;
import java.io.File;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A child JVM that runs a main class with or without the packaged agent. Its class path holds neither Verbena nor this
 * module's main classes, which would take precedence over those in the agent's jar.
 */
public final class AgentProcess implements AutoCloseable {
    private static final String COUNTERS_PREFIX = "verbena-sockets: counters: ";
    private static final Path AGENT = Path.of(System.getProperty("verbena.agent"));

    private final ChildProcess child;

    private AgentProcess(ChildProcess child) {
        this.child = child;
    }

    public static AgentProcess withAgent(Class<?> main, String... arguments) {
        return start(/* hasAgent= */ true, List.of(), main, arguments);
    }

    public static AgentProcess withoutAgent(Class<?> main, String... arguments) {
        return start(/* hasAgent= */ false, List.of(), main, arguments);
    }

    public static AgentProcess start(boolean hasAgent, List<String> jvmOptions, Class<?> main, String... arguments) {
        return of(command(hasAgent, jvmOptions, main, arguments));
    }

    /** Starts a command that {@link #command} has made, perhaps under a wrapper. */
    public static AgentProcess of(List<String> command) {
        return new AgentProcess(ChildProcess.start(command));
    }

    public static List<String> command(boolean hasAgent, List<String> jvmOptions, Class<?> main, String... arguments) {
        List<String> command =
                new ArrayList<>(List.of(ChildProcess.javaExecutable(), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"));
        if (hasAgent) command.add("-javaagent:" + AGENT);
        command.addAll(jvmOptions);
        command.addAll(List.of("-cp", classPathWithoutVerbena(), main.getName()));
        command.addAll(List.of(arguments));
        return command;
    }

    private static String classPathWithoutVerbena() {
        Path core = Path.of(URI.create(Context.class
                .getProtectionDomain()
                .getCodeSource()
                .getLocation()
                .toString()));
        List<Path> verbena = List.of(core, AGENT.resolveSibling("classes"));
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !verbena.contains(Path.of(entry)))
                .collect(Collectors.joining(File.pathSeparator));
    }

    public ChildProcess child() {
        return child;
    }

    /** Sends SIGTERM, and returns the counters that the agent prints as the process exits. */
    public Map<String, Long> terminate() throws InterruptedException {
        child.handle().destroy();
        return awaitCounters();
    }

    /** Waits for the process to exit, and returns the counters that the agent printed. It fails if there are none. */
    public Map<String, Long> awaitCounters() throws InterruptedException {
        child.awaitExit();
        String line = child.errors().stream()
                .filter(each -> each.startsWith(COUNTERS_PREFIX))
                .findFirst()
                .orElseThrow(() -> new AssertionError("The agent printed no counters: " + child));
        return Stream.of(line.substring(COUNTERS_PREFIX.length()).strip().split(" "))
                .map(pair -> pair.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> Long.valueOf(pair[1])));
    }

    @Override
    public void close() {
        child.close();
    }

    @Override
    public String toString() {
        return child.toString();
    }
}
