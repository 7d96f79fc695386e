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

    private static List<String> packetsOf(TransportKind transport) {
        return switch (transport) {
            case MESSAGING ->
                List.of(
                        "SEND_ONLY - " + greeting("01", "00b6", "0001") + "<48> (00){16} 010025 0100010400 0000" + HOST
                                + "0a000001 <8> 000000001010 1000080000000010000000 1100080000000000100000 1200080000000000000002 1300080000000000000000"
                                + UNSIGNED,
                        "SEND_ONLY - " + greeting("03", "0065", "0001") + "<64> 020000" + UNSIGNED,
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 0100 0200 00000000 6869 000000000000",
                        "SEND_ONLY_WITH_IMMEDIATE 00000001",
                        "SEND_FIRST - 0200 0800 00000000 2823000000000000 0600 e01f 00000000 (00)+",
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 0600 4803 00000000 (00){840} 0700 0000 00000000",
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 0500 0000 00000000",
                        "SEND_ONLY_WITH_IMMEDIATE 28000007");
            case MEMORY -> List.of("WRITE_ONLY_WITH_IMMEDIATE 00000000 6869");
            case MULTIRAIL ->
                List.of(
                        "SEND_ONLY - 02 01 00 01 00000000 <8> (00)+",
                        "SEND_ONLY - 02 01 00 09 01000000 <8> 02 (0101010400 0000" + HOST
                                + "0a000001 <8> 00000000 1010){2} (00)+",
                        "SEND_ONLY - 02 01 00 0b 01000000 <8> 02 (00)+",
                        "SEND_ONLY - 02 02 00 00 <12> 04000000 01000000 00000000 00000000 00000000 (00){16} 01 0200000000000000 (a086010000000000 <8> 01 <4>){4}",
                        "WRITE_ONLY_WITH_IMMEDIATE bd<3> 6869",
                        "SEND_ONLY_WITH_IMMEDIATE bd<3> <8> 0000000000000000 01000000 04000000 02000000 00010000 686f",
                        "SEND_ONLY - 02 03 00 01 <12>",
                        "SEND_ONLY - 02 03 00 00 <12>");
            case STREAM ->
                List.of(
                        "SEND_ONLY_WITH_IMMEDIATE 40000000 (00)+",
                        "SEND_ONLY_WITH_IMMEDIATE 00000000 6869",
                        "SEND_ONLY_WITH_IMMEDIATE 80000000");
        };
    }

    private static String greeting(String kind, String length, String service) {
        return "5652424e 01" + kind + length + service + "0000000000000000";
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

    /** What the caller sends, and what the listener does. */
    private static List<String> handshakeOf(TransportKind transport) {
        String called = "<16> (00){16} <16> (00){16}";
        String pair = HOST + "7f000001 <8> 00000000";
        String door = HOST + "7f000001 <4> 00000000";
        String sequence = "010008 00000000<4> 020008 0000000000000040";
        String stream = "010008 0000000000000002 020041 01<24>01 0225 0100011000 <2>" + pair
                + "0000 030008 0000000000002000 040008 0000000000000080 050008 0000000000000080 060008 0000000000000001";
        return switch (transport) {
            case MESSAGING ->
                List.of(
                        greeting("01", "0062", "0001") + called + UNSIGNED + greeting("03", "0062", "0001") + "<64>"
                                + UNSIGNED,
                        greeting("02", "00a6", "0001") + "<64> 010041 01<24>01 0225 0102011000 <2>" + door
                                + "5652424e 1010" + UNSIGNED);
            case MEMORY ->
                List.of(
                        greeting("01", "0062", "0002") + called + UNSIGNED + greeting("03", "0062", "0002") + "<64>"
                                + UNSIGNED + "02 0032",
                        greeting("02", "0062", "0002") + "<64>" + UNSIGNED + "03 000e 010008 0000000000000001 030000");
            case MULTIRAIL ->
                List.of(
                        greeting("01", "0078", "0004") + called + sequence + UNSIGNED + greeting("03", "0062", "0004")
                                + "<64>" + UNSIGNED,
                        greeting("02", "00c7", "0004") + "<64>" + sequence + "030041 01<24>01 0225 0102011000 <2>"
                                + door + "56524d52 1010 040008 0000000000000001" + UNSIGNED);
            case STREAM ->
                List.of(
                        greeting("01", "00dd", "0005") + called + stream + UNSIGNED + greeting("03", "0073", "0005")
                                + "<64> 080000 090008 0000000000000001 0a0000" + UNSIGNED,
                        greeting("02", "00e8", "0005") + "<64>" + stream + "070008 0000000000000000" + UNSIGNED);
        };
    }

    @ParameterizedTest
    @EnumSource
    void overTcp(TransportKind transport) throws Exception {
        try (Context context = Context.open(Testbed.options().device("udp").build())) {
            TransportListener service = TransportListener.listen(transport, context);
            try (var relay = new TcpRelay(service.port(), TcpRelay.ALL, TcpRelay.ALL, true)) {
                service.call(Testbed.options().device("udp"), relay.port());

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
