package io.verbena.provider.shm;

import io.verbena.base.Opcode;
import io.verbena.conformance.Host;
import io.verbena.testing.ChildProcess;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.RemoteRegion;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;

/** A test's second process. It connects one RC queue pair through its standard streams, and then executes commands. */
final class PeerProcess implements AutoCloseable {
    static final int FLOOD_BYTES = 40_000;

    final ChildProcess child;
    final RcQueuePair pair;
    final RemoteRegion memory;

    PeerProcess(Host host, QueuePairOptions options) throws IOException, InterruptedException {
        child = ChildProcess.java(PeerProcess.class);
        pair = host.rc(options);
        child.println(HexFormat.of().formatHex(pair.address().toBytes()));
        pair.connect(QueuePairAddress.fromBytes(HexFormat.of().parseHex(child.awaitOutput("address "))));
        memory = RemoteRegion.fromBytes(HexFormat.of().parseHex(child.awaitOutput("memory ")));
        host.warmUp(pair, memory);
    }

    /** Returns the command's result. */
    String command(String line) throws IOException, InterruptedException {
        child.println(line);
        return child.awaitOutput("done ");
    }

    @Override
    public void close() {
        child.close();
    }

    public static void main(String[] arguments) throws IOException {
        var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (Device device = Device.open("shm")) {
            Host host = Host.on(device);
            RcQueuePair pair = host.rc(QueuePairOptions.defaults());
            pair.connect(QueuePairAddress.fromBytes(HexFormat.of().parseHex(commands.readLine())));
            System.out.println(
                    "address " + HexFormat.of().formatHex(pair.address().toBytes()));
            System.out.println(
                    "memory " + HexFormat.of().formatHex(host.memory.remote().toBytes()));
            for (String command = commands.readLine();
                    command != null && !command.equals("close");
                    command = commands.readLine()) {
                System.out.println("done " + execute(command, host, pair));
            }
        }
    }

    private static Object execute(String command, Host host, RcQueuePair pair) {
        return switch (command) {
            case "receive" -> pair.tryReceive(0, host.memory, 0, Host.MEMORY_BYTES);
            case "send" -> pair.trySend(0, host.memory, 0, 8) && host.next().isSuccess();
            case "checksum" -> Arrays.hashCode(host.bytes(0, 1000));
            case "completions" -> host.completions.poll(Completion::checkSuccess, 100);
            case "flood" -> flood(host, pair);
            default -> throw new IllegalArgumentException(command);
        };
    }

    /** Every byte of message {@code n} has the value {@code n}. */
    private static boolean flood(Host host, RcQueuePair pair) {
        for (int sequence = 0; sequence < 10_000_000; sequence++) {
            host.memory.segment().asSlice(0, FLOOD_BYTES).fill((byte) sequence);
            pair.trySend(sequence, host.memory, 0, FLOOD_BYTES);
            host.expect(sequence, Opcode.SEND);
        }
        return true;
    }
}
