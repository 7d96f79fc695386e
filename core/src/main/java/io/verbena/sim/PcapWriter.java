package io.verbena.sim;

import io.verbena.provider.roce.IpUdpHeader;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;

/** Writes packets to a pcap file, as raw IP with nanosecond times. */
final class PcapWriter implements AutoCloseable {
    private static final int NANOSECOND_MAGIC = 0xA1B2_3C4D;
    private static final int VERSION_2_4 = 0x0002_0004;
    private static final int LINK_TYPE_RAW = 101;
    private static final int RECORD_HEADER_BYTES = 16;

    private final Path file;
    private final OutputStream output;

    PcapWriter(Path file) {
        this.file = file;
        try {
            output = new BufferedOutputStream(Files.newOutputStream(file));
            output.write(ByteBuffer.allocate(24)
                    .putInt(NANOSECOND_MAGIC)
                    .putInt(VERSION_2_4)
                    .putLong(0)
                    .putInt(0xFFFF)
                    .putInt(LINK_TYPE_RAW)
                    .array());
        } catch (IOException failure) {
            throw unwritable(failure);
        }
    }

    void write(long nanos, SimulatedPacket packet) {
        IpUdpHeader ipHeader = SimulatedPacketIo.ipHeaderOf(packet);
        int headers = ipHeader.ipHeaderBytes() + IpUdpHeader.UDP_HEADER_BYTES;
        int length = headers + packet.bytes.length;
        ByteBuffer record = ByteBuffer.allocate(RECORD_HEADER_BYTES + length);
        record.putInt((int) (nanos / 1_000_000_000))
                .putInt((int) (nanos % 1_000_000_000))
                .putInt(length)
                .putInt(length);
        ipHeader.write(record, RECORD_HEADER_BYTES, packet.bytes.length);
        ipHeader.addChecksum(record, RECORD_HEADER_BYTES);
        try {
            output.write(record.put(RECORD_HEADER_BYTES + headers, packet.bytes).array());
        } catch (IOException failure) {
            throw unwritable(failure);
        }
    }

    @Override
    public void close() {
        try {
            output.close();
        } catch (IOException failure) {
            throw unwritable(failure);
        }
    }

    private UncheckedIOException unwritable(IOException failure) {
        return new UncheckedIOException(
                "Cannot write the capture " + file + ". Check its folder and the free space.", failure);
    }
}
