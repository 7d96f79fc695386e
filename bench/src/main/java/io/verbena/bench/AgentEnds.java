package io.verbena.bench;

import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** The ends of a benchmark's connections that have the sockets agent. */
enum AgentEnds {
    NONE,
    CLIENT,
    SERVER,
    BOTH;

    private static final String JAR_NAME = "verbena-sockets.jar";

    static AgentEnds parse(String argument) {
        return valueOf(argument.toUpperCase(Locale.ROOT));
    }

    String argument() {
        return name().toLowerCase(Locale.ROOT);
    }

    boolean includesClient() {
        return this == CLIENT || this == BOTH;
    }

    boolean includesServer() {
        return this == SERVER || this == BOTH;
    }

    List<String> clientOptions() {
        String root = "-Dverbena.root=" + MeasurementFactory.ROOT;
        return includesClient() ? List.of(root, agentOption()) : List.of(root);
    }

    /** Returns the options of this JVM, which is the client, with the agent added or removed as the server needs. */
    List<String> serverOptions() {
        List<String> options =
                new ArrayList<>(ManagementFactory.getRuntimeMXBean().getInputArguments());
        if (this == CLIENT) options.removeIf(option -> option.startsWith("-javaagent:") && option.contains(JAR_NAME));
        if (this == SERVER) options.add(agentOption());
        return options;
    }

    private static String agentOption() {
        return "-javaagent:"
                + MeasurementFactory.ROOT.resolve("sockets/target/quick").resolve(JAR_NAME);
    }
}
