package io.verbena.shm;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.linux.Descriptor;
import io.verbena.linux.Mapping;
import io.verbena.spi.Operation;
import org.junit.jupiter.api.Test;

class RingWrapTest {
    @Test
    void recordsStayInOrderWhenTheStampWraps() {
        try (Descriptor file = Mapping.newSealedFile("wrap", Channel.BYTES);
                Mapping mapping = Mapping.ofSealedFile(file)) {
            var channel = new Channel(mapping);
            RingWriter writer = channel.requestWriter();
            RingReader reader = channel.requestReader();
            long wrap = Ring.SLOT << Integer.SIZE;
            for (int count = 0; writer.position() < wrap + 2 * Ring.CAPACITY; count++) {
                // Large strides up to it, and then every slot.
                int length = writer.position() < wrap - 2 * Ring.CAPACITY ? Ring.MAX_PAYLOAD : 0;
                boolean wasEmpty = !reader.peek() && writer.reserve(0, length) != 0;
                writer.commit(Operation.SEND, 0, length, count, length);
                if (!wasEmpty || !reader.peek() || reader.word(Ring.IMMEDIATE_AND_TOTAL) >>> 32 != count)
                    throw new AssertionError("Out of step at " + reader.position());
                reader.advance();
            }
            assertThat(reader.position()).isEqualTo(writer.position()).isGreaterThan(wrap);
        }
    }
}
