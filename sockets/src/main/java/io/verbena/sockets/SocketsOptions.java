package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MICROSECONDS;

import io.verbena.internal.pool.Adapters;
import io.verbena.internal.pool.DataNetwork;
import io.verbena.provider.shm.ShmDevice;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The module's {@code VERBENA_*} variables. */
final class SocketsOptions {
    /** Linux gives a TCP connection up after about this long without an answer. */
    static final Duration TCP_PATIENCE = Duration.ofMinutes(15);

    private static final String PORTS = "VERBENA_SOCKETS_PORTS";
    private static final String NETWORKS = "VERBENA_SOCKETS_NETWORKS";
    private static final String LOG = "VERBENA_SOCKETS_LOG";
    private static final String SPIN = "VERBENA_SOCKETS_SPIN_MICROS";
    private static final int MAX_PORT = 0xFFFF;

    /** A server such as Kafka answers within this time, through several threads. With one processor, polling only delays it. */
    private static final int DEFAULT_SPIN_MICROS = Runtime.getRuntime().availableProcessors() > 1 ? 400 : 0;

    /** A selector's timeout has this resolution, so no spin outlasts one. */
    private static final int MAX_SPIN_MICROS = 1000;

    final UpgradeLog.Level logLevel;
    final @Nullable Secret secret;

    /** The devices that VERBENA_DEVICE names, or none for {@code auto}. */
    final List<String> devices;

    final boolean allowsRings;

    /** How long a thread polls before it sleeps. */
    final long spinNanos;

    private final Map<String, String> variables;
    private final Filter<Integer> ports;
    private final Filter<InetAddress> networks;

    /** What matches no exclusion takes part, if there is no inclusion or it matches one. */
    private record Filter<T>(List<Predicate<T>> included, List<Predicate<T>> excluded) {
        boolean admits(T value) {
            return (included.isEmpty() || matches(included, value)) && !matches(excluded, value);
        }

        private static <T> boolean matches(List<Predicate<T>> items, T value) {
            for (Predicate<T> item : items) {
                if (item.test(value)) return true;
            }
            return false;
        }
    }

    /** Throws {@link IllegalArgumentException} for a variable that cannot be read. */
    SocketsOptions(Map<String, String> variables) {
        this.variables = variables;
        this.ports = filter(PORTS, SocketsOptions::parsePorts);
        this.networks = filter(NETWORKS, SocketsOptions::parseNetwork);
        this.logLevel = logLevel(variables.getOrDefault(LOG, "").strip());
        this.spinNanos =
                MICROSECONDS.toNanos(spinMicros(variables.getOrDefault(SPIN, "").strip()));
        String device = variables.getOrDefault("VERBENA_DEVICE", "").strip();
        this.devices =
                device.isEmpty() || device.equals(Adapters.AUTO) ? List.of() : List.of(device.split("\\s*,\\s*"));
        this.allowsRings = devices.isEmpty() || devices.contains(ShmDevice.NAME);
        // Reading all of a context's options loads the JDK's management classes, which would delay every program's
        // start.
        boolean hasSecret = variables.containsKey("VERBENA_SECRET") || variables.containsKey("VERBENA_SECRET_FILE");
        this.secret = hasSecret ? contextOptions().secret().orElse(null) : null;
    }

    /**
     * A NIC answers for a process that is stopped, as the kernel does on TCP. On {@code udp} only the process answers, so there
     * the peer timeout has to outlast a pause. A NIC would wait as long to send a lost packet again.
     */
    ContextOptions contextOptions() {
        ContextOptions.Builder options = ContextOptions.builder(variables);
        boolean namesNic = devices.stream().anyMatch(name -> !name.matches("udp(:.*)?|shm|tcp"));
        if (!devices.isEmpty()
                && !namesNic
                && variables.getOrDefault("VERBENA_PEER_TIMEOUT", "").isBlank()) options.peerTimeout(TCP_PATIENCE);
        return options.build();
    }

    boolean includesPort(int serverPort) {
        return ports.admits(serverPort);
    }

    boolean includes(InetAddress peer, int serverPort) {
        return includesPort(serverPort) && networks.admits(peer);
    }

    private <T> Filter<T> filter(String name, Function<String, Predicate<T>> parser) {
        var filter = new Filter<T>(new ArrayList<>(), new ArrayList<>());
        for (String text : variables.getOrDefault(name, "").split(",", -1)) {
            String item = text.strip();
            try {
                if (item.startsWith("!"))
                    filter.excluded.add(parser.apply(item.substring(1).strip()));
                else if (!item.isEmpty()) filter.included.add(parser.apply(item));
            } catch (IllegalArgumentException wrong) {
                throw new IllegalArgumentException("Mend or unset " + name + ": " + wrong.getMessage(), wrong);
            }
        }
        return filter;
    }

    private static Predicate<Integer> parsePorts(String text) {
        Matcher range = Pattern.compile("(\\d{1,5})(?:\\s*-\\s*(\\d{1,5}))?").matcher(text);
        int first = range.matches() ? Integer.parseInt(range.group(1)) : 0;
        int last = first > 0 && range.group(2) != null ? Integer.parseInt(range.group(2)) : first;
        if (first == 0 || last < first || last > MAX_PORT)
            throw new IllegalArgumentException(
                    "'%s' is not a port such as 9092, or a range such as 8000-8099. Put commas between several."
                            .formatted(text));
        return port -> port >= first && port <= last;
    }

    private static Predicate<InetAddress> parseNetwork(String text) {
        String advice = "'%s' is not a subnet such as 10.8.0.0/24. Put commas between several.".formatted(text);
        try {
            DataNetwork network = DataNetwork.parse(text);
            if (network.isSubnet()) return address -> network.contains(address, null);
        } catch (IllegalArgumentException wrong) {
            throw new IllegalArgumentException(advice, wrong);
        }
        throw new IllegalArgumentException(advice);
    }

    private static int spinMicros(String text) {
        if (text.isEmpty()) return DEFAULT_SPIN_MICROS;
        if (text.matches("\\d{1,4}") && Integer.parseInt(text) <= MAX_SPIN_MICROS) return Integer.parseInt(text);
        throw new IllegalArgumentException(
                "Mend or unset %s: '%s' is not a number from 0 to %d.".formatted(SPIN, text, MAX_SPIN_MICROS));
    }

    private static UpgradeLog.Level logLevel(String text) {
        for (UpgradeLog.Level level : UpgradeLog.Level.values()) {
            if (level.name().equalsIgnoreCase(text)) return level;
        }
        if (text.isEmpty()) return UpgradeLog.Level.ONCE;
        throw new IllegalArgumentException("Mend or unset " + LOG + ": '" + text + "' is not off, once or all.");
    }
}
