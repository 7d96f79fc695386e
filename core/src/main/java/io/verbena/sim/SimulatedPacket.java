package io.verbena.sim;

import io.verbena.provider.roce.BthOpcodes;
import io.verbena.provider.roce.PacketHeaders;
import io.verbena.verbs.Device;
import java.nio.ByteBuffer;

/** A packet as it leaves its sender, shown to drop rules and observers. */
public final class SimulatedPacket {
    final SimulatedDevice source;
    final SimulatedDevice target;
    final int trafficClass;
    final int hopLimit;
    final byte[] bytes;

    private final PacketHeaders headers = new PacketHeaders();

    SimulatedPacket(SimulatedDevice source, SimulatedDevice target, int trafficClass, int hopLimit, byte[] bytes) {
        this.source = source;
        this.target = target;
        this.trafficClass = trafficClass;
        this.hopLimit = hopLimit;
        this.bytes = bytes;
        headers.read(ByteBuffer.wrap(bytes), 0, bytes.length);
    }

    SimulatedPacket with(int newTrafficClass, byte[] newBytes) {
        return new SimulatedPacket(source, target, newTrafficClass, hopLimit, newBytes);
    }

    public Device source() {
        return source.device;
    }

    public Device target() {
        return target.device;
    }

    /**
     * Returns the opcode's name without its transport: {@code SEND_FIRST}, {@code WRITE_LAST_WITH_IMMEDIATE},
     * {@code READ_REQUEST}, {@code READ_RESPONSE_MIDDLE}, {@code FETCH_AND_ADD}, {@code ATOMIC_ACKNOWLEDGE} and so on.
     * {@code ACKNOWLEDGE} means a positive acknowledgement; the negative kinds are {@code RNR_NAK} and {@code NAK}.
     */
    public String kind() {
        String name = BthOpcodes.nameOf(headers.opcode);
        if (!name.equals("ACKNOWLEDGE") || headers.syndrome < 0x20) return name;
        return headers.syndrome < 0x40 ? "RNR_NAK" : "NAK";
    }

    public int targetQueuePair() {
        return headers.destinationQueuePair;
    }

    public int psn() {
        return headers.psn;
    }

    public int payloadBytes() {
        return headers.payloadLength;
    }

    @Override
    public String toString() {
        return "%s %d from %s to %s".formatted(kind(), psn(), source(), target());
    }
}
