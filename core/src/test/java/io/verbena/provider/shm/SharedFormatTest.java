package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.QueuePairType;
import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.util.RawMemory;
import io.verbena.provider.spi.WorkOpcodes;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Pins the bytes that processes share, so that no layout changes by accident. */
class SharedFormatTest {
    @Test
    void socketMessagesKeepTheirBytes() {
        var control = new SocketMessage();
        var offer = new ChannelOffer(QueuePairType.UC, 0x111111, 0x222222, 0x333333, 0x44);

        control.set(SocketMessage.OFFER_CHANNEL, SocketMessage.firstOf(offer), SocketMessage.secondOf(offer));

        assertThat(control.bytes.toArray(JAVA_BYTE))
                .isEqualTo(hex("0102000000000000 222222111111 0100 333333 4400000000"));
        assertThat(List.of(
                        SocketMessage.HELLO,
                        SocketMessage.WAKE,
                        SocketMessage.REQUEST_MEMORY,
                        SocketMessage.MEMORY,
                        SocketMessage.UNMAP_MEMORY,
                        SocketMessage.OFFER_MEMORY,
                        SocketMessage.MAPPED_MEMORY))
                .containsExactly(1, 3, 4, 5, 6, 7, 8);
    }

    @Test
    void ringRecordsKeepTheirBytes() {
        try (FileDescriptorHandle file = MemoryMapping.newSealedFile("format", ChannelFile.BYTES);
                MemoryMapping mapping = MemoryMapping.ofSealedFile(file)) {
            RingWriter ring = new ChannelFile(mapping).requestWriter();
            int flags = RingLayout.FIRST | RingLayout.LAST | RingLayout.SOLICITED;

            RawMemory.setLong(ring.reserve(flags, 8) + RingLayout.payloadOffset(flags), 0x77);
            ring.commit(WorkOpcodes.SEND_WITH_IMMEDIATE, flags, 8, 0x55, 8);

            assertThat(mapping.segment().asSlice(4096, 24).toArray(JAVA_BYTE))
                    .isEqualTo(hex("0800 07 03 01000000 08000000 55000000 7700000000000000"));
            assertThat(List.of(RingLayout.PLACED, RingLayout.ADDRESSED, RingLayout.BY_REFERENCE))
                    .containsExactly(8, 16, 32);
            assertThat(List.of(ChannelFile.BYTES, DeviceDirectory.BYTES)).containsExactly(1_486_848L, 17_825_792L);
        }
    }

    @Test
    void aRungDoorbellSetsItsBitAndItsSummaryBit() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment memory = arena.allocate(DeviceDirectory.BYTES, Long.BYTES);

            new DeviceDirectory(memory).ring(2 * 4096 + 3 * 64 + 9);

            assertThat(memory.asSlice(0x80, 8).toArray(JAVA_BYTE)).isEqualTo(hex("0800000000000000"));
            assertThat(memory.asSlice(0x100418, 8).toArray(JAVA_BYTE)).isEqualTo(hex("0002000000000000"));
        }
    }

    private static byte[] hex(String words) {
        return HexFormat.of().parseHex(words.replace(" ", ""));
    }
}
