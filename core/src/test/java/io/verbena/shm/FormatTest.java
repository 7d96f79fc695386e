package io.verbena.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.QueuePairType;
import io.verbena.linux.Descriptor;
import io.verbena.linux.Mapping;
import io.verbena.soft.Raw;
import io.verbena.spi.Operation;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Holds the bytes that processes share, so that no layout changes by accident. */
class FormatTest {
    @Test
    void aControlMessage() {
        var control = new Control();
        var offer = new Offer(QueuePairType.UC, 0x111111, 0x222222, 0x333333, 0x44);

        control.set(Control.OFFER, Control.firstOf(offer), Control.secondOf(offer));

        assertThat(control.bytes.toArray(JAVA_BYTE))
                .isEqualTo(hex("0102000000000000 222222111111 0100 333333 4400000000"));
        assertThat(List.of(
                        Control.HELLO,
                        Control.WAKE,
                        Control.WANT_MEMORY,
                        Control.MEMORY,
                        Control.FORGET_MEMORY,
                        Control.HAVE_MEMORY,
                        Control.MAPPED_MEMORY))
                .containsExactly(1, 3, 4, 5, 6, 7, 8);
    }

    @Test
    void aRecordInAChannel() {
        try (Descriptor file = Mapping.newSealedFile("format", Channel.BYTES);
                Mapping mapping = Mapping.ofSealedFile(file)) {
            RingWriter ring = new Channel(mapping).requestWriter();
            int flags = Ring.FIRST | Ring.LAST | Ring.SOLICITED;

            Raw.setLong(ring.reserve(flags, 8) + Ring.payloadOffset(flags), 0x77);
            ring.commit(Operation.SEND_WITH_IMMEDIATE, flags, 8, 0x55, 8);

            assertThat(mapping.segment().asSlice(4096, 24).toArray(JAVA_BYTE))
                    .isEqualTo(hex("0800 07 03 01000000 08000000 55000000 7700000000000000"));
            assertThat(List.of(Ring.PLACED, Ring.ADDRESSED, Ring.LENT)).containsExactly(8, 16, 32);
            assertThat(List.of(Channel.BYTES, Directory.BYTES)).containsExactly(307_200L, 17_825_792L);
        }
    }

    @Test
    void aRungBell() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment memory = arena.allocate(Directory.BYTES, Long.BYTES);

            new Directory(memory).ring(2 * 4096 + 3 * 64 + 9);

            assertThat(memory.asSlice(0x80, 8).toArray(JAVA_BYTE)).isEqualTo(hex("0800000000000000"));
            assertThat(memory.asSlice(0x100418, 8).toArray(JAVA_BYTE)).isEqualTo(hex("0002000000000000"));
        }
    }

    private static byte[] hex(String words) {
        return HexFormat.of().parseHex(words.replace(" ", ""));
    }
}
