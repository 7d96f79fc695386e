package io.verbena.examples;

import static io.verbena.testing.ManualPages.find;
import static io.verbena.testing.ManualPages.page;
import static io.verbena.testing.ManualPages.section;
import static io.verbena.testing.ManualPages.sourcesIn;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.util.ByteSizes;
import io.verbena.memory.Deployment;
import io.verbena.memory.LaneOptions;
import io.verbena.memory.NodeOptions;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.EndpointOptions;
import io.verbena.multirail.MultirailOptions;
import io.verbena.sim.Conditions;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.stream.StreamOptions;
import io.verbena.testing.ManualPages;
import io.verbena.testing.SourceTree;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.AllocationOptions;
import io.verbena.verbs.CompletionQueueOptions;
import io.verbena.verbs.ConnectOptions;
import io.verbena.verbs.QueuePairOptions;
import java.lang.reflect.Method;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Keeps the reference whole. It reads the sources, because no one class path has all of the modules. */
class ReferenceTest {
    private static final List<String> SOURCES =
            sourcesIn(Stream.of("core", "etcd", "micrometer", "netty", "sockets", "spark")
                    .map(module -> module + "/src/main/java")
                    .toArray(String[]::new));
    private static final String CODE = String.join("", SOURCES);
    private static final String OPTIONS = page("reference/options");
    private static final String COUNTERS = page("reference/counters");

    /** The reference gives these defaults in words, because they follow from the machine or from another option. */
    private static final Set<String> DERIVED_DEFAULTS = Set.of("poolBytes", "sharedLanes", "allocationStart");

    private static final Map<String, ChronoUnit> TIME_UNITS =
            Map.of("s", ChronoUnit.SECONDS, "ms", ChronoUnit.MILLIS, "µs", ChronoUnit.MICROS);

    private static List<String> firstColumn(String tables) {
        return find("(?m)^\\| `([^`]+)` \\|", tables);
    }

    @Test
    void everyOptionHasARowAndEveryRowAnOption() {
        List<String> types = new ArrayList<>();
        for (String source : SOURCES) {
            for (String type : find("public final class (\\w+Options|Deployment|Conditions) ", source)) {
                List<String> setters =
                        find("public Builder (\\w+)\\(", source.substring(source.indexOf("class Builder")));
                assertThat(firstColumn(section(OPTIONS, type))).as(type).hasSameElementsAs(setters);
                types.add(type);
            }
        }
        assertThat(types).contains("ContextOptions", "EtcdOptions", "Deployment");
    }

    static Stream<Object> defaults() {
        return Stream.of(
                ContextOptions.builder(Map.of()).build(),
                EndpointOptions.defaults(),
                Deployment.builder("any").build(),
                NodeOptions.defaults(),
                LaneOptions.defaults(),
                MultirailOptions.defaults(),
                StreamOptions.defaults(),
                QueuePairOptions.defaults(),
                CompletionQueueOptions.defaults(),
                AllocationOptions.defaults(),
                ConnectOptions.defaults(),
                Conditions.defaults(),
                SimulatedDeviceOptions.defaults());
    }

    @ParameterizedTest
    @MethodSource("defaults")
    void everyNumberTimeAndSwitchHasTheDefaultOfTheCode(Object options) throws Exception {
        String table = section(OPTIONS, options.getClass().getSimpleName());
        int checked = 0;
        for (Method accessor : options.getClass().getMethods()) {
            if (accessor.getParameterCount() > 0 || DERIVED_DEFAULTS.contains(accessor.getName())) continue;
            for (String cell : find("(?m)^\\| `" + accessor.getName() + "` \\| (.*?) \\|", table)) {
                switch (accessor.invoke(options)) {
                    case Number number ->
                        assertThat(parseNumber(cell)).as("%s", accessor).isEqualTo(number.doubleValue());
                    case Duration time ->
                        assertThat(parseTime(cell)).as("%s", accessor).isEqualTo(time);
                    case Boolean isOn -> assertThat(cell).as("%s", accessor).isEqualTo(isOn.toString());
                    default -> {
                        continue;
                    }
                }
                checked++;
            }
        }
        assertThat(checked).isPositive();
    }

    private static double parseNumber(String cell) {
        return cell.startsWith("0x") ? Long.decode(cell) : ByteSizes.parse(cell.replace(",", ""));
    }

    private static Duration parseTime(String cell) {
        String[] words = cell.split(" ", 2);
        return Duration.of(Long.parseLong(words[0]), TIME_UNITS.get(words[1]));
    }

    @Test
    void everyVariablePropertyAndSettingIsListed() {
        String environment = String.join("", sourcesIn("core/src/main/java/io/verbena/transport"));
        Stream<Stream<String>> names = Stream.of(
                find("\"(VERBENA_[A-Z_]+[A-Z])\"", CODE).stream(),
                find("\\bread(?:IfSet)?\\(\"([A-Z_]+)\"", environment).stream().map("VERBENA_"::concat),
                find("= \"(verbena\\.[a-z.]+)\"", CODE).stream(),
                find("= PREFIX \\+ \"(\\w+)\"", String.join("", sourcesIn("spark/src/main/java"))).stream()
                        .map("spark.verbena."::concat),
                find("static final ChannelOption<\\w+> (\\w+)", CODE).stream().map("VerbenaSocketChannel."::concat));

        assertThat(names)
                .allSatisfy(kind -> assertThat(kind).isNotEmpty().allMatch(name -> OPTIONS.contains("`" + name + "`")));
    }

    /** Several sources have counters of one name, so the description has to match too. */
    @Test
    void everyCounterHasARowWithItsTypeAndDescription() {
        List<String> rows = Pattern.compile("\\b(count|newCounter|level|newLevel)\\(\\s*\"([^\"]+)\",\\s*\"([^\"]+)\"")
                .matcher(CODE)
                .results()
                .map(counter -> "| `%s` | %s | %s |"
                        .formatted(
                                counter.group(2),
                                counter.group(1).endsWith("evel") ? "Gauge" : "Count",
                                counter.group(3)))
                .toList();

        assertThat(rows).isNotEmpty().allMatch(COUNTERS::contains);
    }

    @Test
    void everyRowIsACounterAlsoAmongThoseWhoseNamesAreComputed() {
        String agent = String.join("", sourcesIn("sockets/src/main/java"));
        String reasons =
                ManualPages.read(SourceTree.ROOT.resolve("sockets/src/main/java/io/verbena/sockets/TcpReason.java"));
        List<String> computed = new ArrayList<>(find("values\\.put\\(\"([\\w.]+)\",", agent));
        for (String reason : find("(?m)^ {4}([A-Z_]+)\\(", reasons))
            computed.add("connections.tcp." + reason.toLowerCase(Locale.ROOT));
        try (BlockingEndpoint endpoint = BlockingEndpoint.open()) {
            endpoint.context().watchCounters((source, counters) -> {
                if (!source.equals("nic")) computed.addAll(counters.names());
            });
        }

        assertThat(computed).contains("doorbells", "connections.tcp.busy", "connections.shm");
        assertThat(firstColumn(COUNTERS))
                .containsAll(computed)
                .allMatch(name -> computed.contains(name) || CODE.contains("\"" + name + "\""));
    }

    @Test
    void everyThreadIsListed() {
        String threads = page("reference/threads");
        Stream<String> named = find("(?:\\.name\\(|UnbiasedThread\\(\\w+, )\"(verbena-[a-z-]+)\"", CODE).stream();
        Stream<String> loops = find("new (?:BackgroundLoop|BlockingLifecycle)\\(([^;]*);", CODE).stream()
                .flatMap(arguments -> find("\"([a-z-]+)\"", arguments).stream())
                .map("verbena-"::concat);

        assertThat(find("BackgroundThreads\\.\\w+\\(\"(\\w+)\"", CODE))
                .isNotEmpty()
                .allMatch(job -> threads.contains("`" + job + "`"));
        assertThat(Stream.concat(named, loops))
                .contains("verbena-service", "verbena-messaging", "verbena-node-")
                .allMatch(name -> threads.contains(name.endsWith("-") ? "`" + name : "`" + name + "`"));
    }
}
