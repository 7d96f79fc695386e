package io.verbena.transport;

import io.verbena.base.Fabric;
import io.verbena.internal.util.ByteSizes;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads options from {@code VERBENA_*} variables. An empty variable counts as unset, except for the secret. */
final class EnvironmentOptions {
    private static final Pattern TIME = Pattern.compile("(\\d{1,9}(?:\\.\\d{1,9})?)\\s*(ms|s|min)?");

    private final Map<String, String> values;

    private EnvironmentOptions(Map<String, String> values) {
        this.values = values;
    }

    static void apply(Map<String, String> values, ContextOptions.Builder options) {
        var variables = new EnvironmentOptions(values);
        variables.read("DEVICE", options::device);
        variables.read("PORT", text -> options.port(number(text)));
        variables.read("GID_INDEX", text -> options.gidIndex(number(text)));
        variables.read("FABRIC", text -> options.fabric(fabric(text)));
        variables.read("LOCAL_ADDRESS", text -> options.localAddress(InetAddress.ofLiteral(text)));
        variables.read("NETWORK", options::network);
        variables.read("TRAFFIC_CLASS", text -> options.trafficClass(number(text)));
        variables.read("SERVICE_LEVEL", text -> options.serviceLevel(number(text)));
        variables.read("PARTITION_KEY_INDEX", text -> options.partitionKeyIndex(number(text)));
        variables.read("HOP_LIMIT", text -> options.hopLimit(number(text)));
        variables.read("POOL_BYTES", text -> options.poolBytes(ByteSizes.parse(text)));
        variables.read("CONNECT_TIMEOUT", text -> options.connectTimeout(time(text)));
        variables.read("PEER_TIMEOUT", text -> options.peerTimeout(time(text)));
        variables.read("TRACE", text -> options.trace(Path.of(text)));
        variables.read("TRACE_TAG", options::traceTag);
        variables.readSecret(options);
    }

    /** An empty variable most likely means that the secret failed to arrive, so it is an error, not "no secret". */
    private void readSecret(ContextOptions.Builder options) {
        List<Secret> secrets = new ArrayList<>();
        readIfSet("SECRET", text -> secrets.add(Secret.of(text)));
        readIfSet("SECRET_FILE", text -> secrets.add(Secret.read(Path.of(text))));
        if (secrets.isEmpty()) return;
        if (!secrets.getFirst().isSameAs(secrets.getLast())) {
            throw new IllegalArgumentException(
                    "VERBENA_SECRET and VERBENA_SECRET_FILE give different secrets. Unset one of them.");
        }
        options.secret(secrets.getFirst());
    }

    private void read(String suffix, Consumer<String> setter) {
        readIfSet(suffix, text -> {
            if (!text.isEmpty()) setter.accept(text);
        });
    }

    private void readIfSet(String suffix, Consumer<String> setter) {
        String name = "VERBENA_" + suffix;
        String text = values.get(name);
        try {
            if (text != null) setter.accept(text.strip());
        } catch (IllegalArgumentException wrong) {
            throw new IllegalArgumentException("Mend or unset " + name + ": " + wrong.getMessage(), wrong);
        }
    }

    private static int number(String text) {
        if (text.matches("\\d{1,9}")) return Integer.parseInt(text);
        if (text.matches("0[xX]\\p{XDigit}{1,7}")) return Integer.decode(text);
        throw new IllegalArgumentException("'" + text + "' is not a whole number");
    }

    private static Fabric fabric(String text) {
        return Arrays.stream(Fabric.values())
                .filter(fabric -> fabric.name().equalsIgnoreCase(text))
                .findFirst()
                .orElseThrow(
                        () -> new IllegalArgumentException("'" + text + "' is not infiniband, roce_v1 or roce_v2"));
    }

    private static Duration time(String text) {
        Matcher time = TIME.matcher(text.toLowerCase(Locale.ROOT));
        if (!time.matches()) throw new IllegalArgumentException("'" + text + "' is not a time such as 500ms or 10s");
        double unitNanos = "ms".equals(time.group(2)) ? 1e6 : "min".equals(time.group(2)) ? 60e9 : 1e9;
        return Duration.ofNanos(Math.round(Double.parseDouble(time.group(1)) * unitNanos));
    }
}
