package io.verbena.faults;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.provider.shm.ProcessResources;
import io.verbena.sim.PacketDump;
import io.verbena.sim.Simulation;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Holds the bytes that peers exchange, so that no format changes by accident. A pattern is hex with spaces between fields,
 * and {@code <n>} is n bytes that differ from run to run: identities, nonces, keys and addresses.
 */
class WireFormatTest {
    private static final String UNSIGNED = " (00){16}";
    private static final String HOST = "(00){10}ffff";
    private static final String FIRST_ROUND = "040008 0000000000000001";
    private static final String NO_WINDOWS = "130008 0000000000000000";
    private static final String MESSAGE_LIMITS = "100008 0000000010000000 110008 0000000000100000";

    private static List<String> packetsOf(TransportKind transport) {
        return switch (transport) {
            case MESSAGING ->
                List.of(
                        "SEND_ONLY - " + message("01", "0001") + "010008 <8> 020001 02" + UNSIGNED,
                        "SEND_ONLY - " + message("02", "0001") + "010008 <8> 020001 02 030001 01" + UNSIGNED,
                        "SEND_ONLY - " + message("03", "0001") + FIRST_ROUND + "050025 0100010400 0000" + HOST
                                + "0a000001 <8> 000000001010 060002 0001 080001 01" + MESSAGE_LIMITS
                                + "120008 0000000000000000" + NO_WINDOWS + UNSIGNED,
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 (00){1024}",
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 0100 0200 00000000 6869 000000000000",
                        "SEND_ONLY_WITH_IMMEDIATE 00000001",
                        "SEND_FIRST - 0200 0800 00000000 2823000000000000 0600 e01f 00000000 (00)+",
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 0600 4803 00000000 (00){840} 0700 0000 00000000",
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 0500 0000 00000000",
                        "SEND_ONLY_WITH_IMMEDIATE 28000007");
            case MEMORY -> List.of("WRITE_ONLY_WITH_IMMEDIATE 00000000 6869");
            case MULTIRAIL ->
                List.of(
                        "SEND_ONLY - 03 01 00 01 00000000 <8> (00)+",
                        "SEND_ONLY - 03 01 00 09 01000000 <8> 02 (0101010400 0000" + HOST
                                + "0a000001 <8> 00000000 1010){2} (00)+",
                        "SEND_ONLY - 03 01 00 0b 01000000 <8> 02 (00)+",
                        "SEND_ONLY - 03 01 00 1a 01000000 <8> 02 (00)+",
                        "SEND_ONLY - 03 02 00 00 <12> 04000000 01000000 00000000 00000000 00000000 (00){16} 01 0200000000000000 (a086010000000000 <8> 0100 <4>){4}",
                        "WRITE_ONLY_WITH_IMMEDIATE bd<3> 6869",
                        "SEND_ONLY_WITH_IMMEDIATE bd<3> <8> 0000000000000000 01000000 04000000 02000000 00010000 686f",
                        "SEND_ONLY - 03 03 00 01 <12>",
                        "SEND_ONLY - 03 03 00 00 <12>");
            case STREAM ->
                List.of(
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 (00){1024}",
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 6869",
                        "SEND_ONLY_WITH_IMMEDIATE 80000000");
        };
    }

    /** Returns a handshake message up to its fields. */
    private static String message(String step, String service) {
        return "5652424e 02" + step + "<2>" + service + "0000000000000000 <64>";
    }

    @ParameterizedTest
    @EnumSource
    void onTheDevice(TransportKind transport) throws IOException {
        Simulation simulation = Simulation.withSeed(1);
        List<String> packets = new ArrayList<>();
        simulation.observe(packet -> packets.add(PacketDump.describe(packet).replace(" ", "")));
        try (var traffic = new SimulatedConnection(transport, simulation)) {
            traffic.give(traffic.near, "hi".getBytes(UTF_8));
            traffic.deliver();
            simulation.dropNext(packet -> packet.kind().startsWith("WRITE_ONLY_WITH"));
            traffic.give(traffic.near, "ho".getBytes(UTF_8));
            traffic.give(traffic.near, new byte[9000]);
            traffic.deliver();
            traffic.near.close();
            traffic.bed.pass(Duration.ofSeconds(1));
        }

        for (String pattern : packetsOf(transport))
            assertThat(packets).as(pattern).anyMatch(compile(pattern).asMatchPredicate());
    }

    /** Returns what the caller sends, and what the listener does. */
    private static List<String> handshakeOf(TransportKind transport) {
        String pair = "050025 0100011000 <2>" + HOST + "7f000001 <8> 00000000";
        String messaging = MESSAGE_LIMITS + "120008 0000000000000001" + NO_WINDOWS;
        String stream = "100008 0000000000002000 110008 0000000000000080 120008 0000000000000080";
        String multirail = "100008 00000000<4> 110008 0000000000000040";
        String takesNoTcp = "140008 0000000000000000";
        String needsNoSignals = "160008 0000000000000000";
        String devices = "120041 01<24>01 0225 0102011000 <2>" + HOST
                + "7f000001 <4> 00000000 56524d52 1010 130008 0000000000000001";
        return switch (transport) {
            case MESSAGING -> onUdp("0001", pair + "1010", messaging);
            case MEMORY -> onTcp("0002", "", "", "02 0032", "03 000e 010008 0000000000000001 030000");
            case MULTIRAIL ->
                onTcp(
                        "0004",
                        multirail + takesNoTcp + needsNoSignals,
                        multirail + devices + takesNoTcp + "150008 <8>" + needsNoSignals,
                        "",
                        "");
            case STREAM -> onUdp("0005", pair + "0000", stream);
        };
    }

    private static List<String> onUdp(String service, String pair, String fields) {
        return List.of(
                message("01", service) + "010008 <8> 020001 00" + UNSIGNED
                        + message("03", service) + FIRST_ROUND + pair + "060002 0002 080001 00" + fields + UNSIGNED
                        + ".*" + message("06", service) + UNSIGNED,
                message("02", service) + "010008 <8> 020001 00 030001 02" + UNSIGNED + message("05", service)
                        + FIRST_ROUND + pair + "080001 00" + fields + UNSIGNED);
    }

    private static List<String> onTcp(
            String service, String offer, String answer, String fromCaller, String fromListener) {
        return List.of(
                message("01", service) + "010008 <8> 020001 01" + UNSIGNED + message("03", service) + FIRST_ROUND
                        + "080001 00" + offer + UNSIGNED + fromCaller,
                message("02", service) + "010008 <8> 020001 01 030000" + UNSIGNED + message("05", service) + FIRST_ROUND
                        + "080001 00" + answer + UNSIGNED + fromListener);
    }

    @ParameterizedTest
    @EnumSource
    void overTcp(TransportKind transport) throws Exception {
        try (Context context = Context.open(Testbed.options().device("udp").build())) {
            TransportListener service = TransportListener.listen(transport, context);
            // The caller stays open, because its closing frame could overtake the confirmation in the relay.
            try (var relay = new TcpRelay(service.port(), TcpRelay.ALL, TcpRelay.ALL, true);
                    Context caller =
                            Context.open(Testbed.options().device("udp").build())) {
                TransportListener.call(transport, caller, relay.port());

                assertBeginsWith(relay.toServer, handshakeOf(transport).getFirst());
                assertBeginsWith(relay.toClient, handshakeOf(transport).getLast());
            }
        }
    }

    private static void assertBeginsWith(ByteArrayOutputStream passed, String pattern) {
        Pattern expected = compile(pattern + ".*");
        ProcessResources.await(() ->
                expected.matcher(HexFormat.of().formatHex(passed.toByteArray())).matches());
        assertThat(HexFormat.of().formatHex(passed.toByteArray())).matches(expected);
    }

    private static Pattern compile(String pattern) {
        return Pattern.compile(pattern.replace(" ", "").replaceAll("<(\\d+)>", "(..){$1}"));
    }
}
