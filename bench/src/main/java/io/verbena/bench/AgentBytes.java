package io.verbena.bench;

import java.util.Map;
import java.util.Objects;

/** The bytes that the sockets agent has counted in one process, on each path. Without the agent both are 0. */
record AgentBytes(long tcp, long upgraded) {
    /** A program such as Kafka opens a further connection now and then, which begins on TCP. */
    private static final double MAX_TCP_SHARE = 0.01;

    static AgentBytes ofThisProcess() throws ReflectiveOperationException {
        try {
            Class<?> agent = Class.forName("io.verbena.sockets.VerbenaSockets");
            var counters = (Map<?, ?>) agent.getMethod("counters").invoke(null);
            return new AgentBytes(counter(counters, "bytes.tcp"), counter(counters, "bytes.upgraded"));
        } catch (ClassNotFoundException _) {
            return new AgentBytes(0, 0);
        }
    }

    private static long counter(Map<?, ?> counters, String name) {
        return (Long) Objects.requireNonNull(counters.get(name), name);
    }

    static AgentBytes parse(String line) {
        String[] words = line.split(" ", -1);
        return new AgentBytes(Long.parseLong(words[0]), Long.parseLong(words[1]));
    }

    String format() {
        return tcp + " " + upgraded;
    }

    AgentBytes since(AgentBytes earlier) {
        return new AgentBytes(tcp - earlier.tcp, upgraded - earlier.upgraded);
    }

    /** Returns whether a process that has moved {@code payloadBytes} should have counted these bytes. */
    boolean isExpected(boolean hasAgent, boolean peerHasAgent, long payloadBytes) {
        if (!hasAgent) return tcp == 0 && upgraded == 0;
        if (!peerHasAgent) return tcp >= payloadBytes && upgraded == 0;
        return upgraded >= payloadBytes && tcp <= MAX_TCP_SHARE * upgraded;
    }
}
