package io.verbena.cli.inspect;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.verbena.base.GidEntry;
import io.verbena.base.Limit;
import io.verbena.base.Port;
import io.verbena.base.RdmaException;
import io.verbena.cli.support.Json;
import io.verbena.verbs.Device;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code verbena devices}: lists the devices. The text is rendered from the JSON, so the two always agree. */
@Command(name = "devices", description = "Shows every device, with its ports, GIDs and limits.")
public final class DevicesCommand implements Callable<Integer> {
    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Option(names = "--json", description = "Print one JSON line for each device.")
    boolean json;

    @Override
    public Integer call() {
        PrintWriter out = spec.commandLine().getOut();
        for (String name : Device.names()) {
            ObjectNode device = describe(name);
            if (json) out.println(device);
            else print(device, out);
        }
        out.flush();
        Device.problems().forEach(spec.commandLine().getErr()::println);
        return ExitCode.OK;
    }

    /** Returns the lines that the command prints for one device. */
    static List<String> linesFor(String name) {
        var text = new StringWriter();
        print(describe(name), new PrintWriter(text));
        return text.toString().lines().toList();
    }

    private static ObjectNode describe(String name) {
        ObjectNode node = Json.object().put("name", name);
        try (Device device = Device.open(name)) {
            node.put(
                    "numa_node",
                    device.numaNode().isPresent()
                            ? Integer.valueOf(device.numaNode().getAsInt())
                            : null);
            ArrayNode capabilities = node.putArray("capabilities");
            device.capabilities().forEach(capability -> capabilities.add(lowerCaseName(capability)));
            ObjectNode limits = node.putObject("limits");
            for (Limit limit : Limit.values()) limits.put(lowerCaseName(limit), device.limit(limit));
            ArrayNode ports = node.putArray("ports");
            device.ports().forEach(port -> describe(port, ports.addObject()));
            return node;
        } catch (RdmaException | IllegalArgumentException failure) {
            return Json.object().put("name", name).put("error", failure.getMessage());
        }
    }

    private static void describe(Port port, ObjectNode node) {
        node.put("number", port.number())
                .put("state", lowerCaseName(port.state()))
                .put("link_layer", lowerCaseName(port.linkLayer()))
                .put("mtu", port.mtu().bytes())
                .put("lid", port.lid());
        ArrayNode gids = node.putArray("gids");
        for (GidEntry entry : port.gids()) {
            gids.addObject()
                    .put("index", entry.index())
                    .put("gid", entry.gid().toString())
                    .put("fabric", lowerCaseName(entry.fabric()))
                    .put("interface", entry.networkInterface().orElse(null));
        }
    }

    private static String lowerCaseName(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }

    private static void print(JsonNode device, PrintWriter out) {
        out.println(device.path("name").asText());
        if (device.has("error")) {
            out.println("  " + device.path("error").asText());
            return;
        }
        for (JsonNode port : device.path("ports")) {
            out.printf(
                    "  port %s: %s, %s, MTU %s, LID %s%n",
                    port.path("number"),
                    port.path("state").asText(),
                    port.path("link_layer").asText(),
                    port.path("mtu"),
                    port.path("lid"));
            for (JsonNode gid : port.path("gids")) {
                out.println("    GID %s: %s %s %s"
                        .formatted(
                                gid.path("index"),
                                gid.path("gid").asText(),
                                gid.path("fabric").asText(),
                                gid.path("interface").asText(""))
                        .stripTrailing());
            }
        }
        out.println("  NUMA node: " + device.path("numa_node").asText("none"));
        out.println("  capabilities: "
                + device.path("capabilities")
                        .valueStream()
                        .map(JsonNode::asText)
                        .collect(Collectors.joining(", ")));
        out.println("  limits:");
        device.path("limits").forEachEntry((name, value) -> out.printf("    %-28s %s%n", name, value));
    }
}
