package io.verbena.sim;

import java.util.HexFormat;

public final class PacketDump {
    private PacketDump() {}

    /** Returns the packet's kind, its immediate in hex or "-", and its payload in hex, separated by spaces. */
    public static String describe(SimulatedPacket packet) {
        int end = packet.bytes.length - 4 - (-packet.payloadBytes() & 3);
        int start = end - packet.payloadBytes();
        String immediate =
                packet.kind().contains("IMMEDIATE") ? HexFormat.of().formatHex(packet.bytes, start - 4, start) : "-";
        return packet.kind() + " " + immediate + " " + HexFormat.of().formatHex(packet.bytes, start, end);
    }
}
