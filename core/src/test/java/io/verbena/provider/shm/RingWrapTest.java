package io.verbena.provider.shm;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.provider.spi.WorkOpcodes;
import org.junit.jupiter.api.Test;

class RingWrapTest {
    @Test
    void recordsStayInOrderWhenTheStampWraps() {
        try (FileDescriptorHandle file = MemoryMapping.newSealedFile("wrap", ChannelFile.BYTES);
                MemoryMapping mapping = MemoryMapping.ofSealedFile(file)) {
            var channel = new ChannelFile(mapping);
            RingWriter writer = channel.requestWriter();
            RingReader reader = channel.requestReader();
            long wrap = RingLayout.SLOT << Integer.SIZE;
            for (int count = 0; writer.position() < wrap + 2 * RingLayout.CAPACITY; count++) {
                // Large strides up to it, and then every slot.
                int length = writer.position() < wrap - 2 * RingLayout.CAPACITY ? RingLayout.MAX_PAYLOAD : 0;
                boolean wasEmpty = !reader.peek() && writer.reserve(0, length) != 0;
                writer.commit(WorkOpcodes.SEND, 0, length, count, length);
                if (!wasEmpty || !reader.peek() || reader.word(RingLayout.IMMEDIATE_AND_TOTAL) >>> 32 != count)
                    throw new AssertionError("Out of step at " + reader.position());
                reader.advance();
            }
            assertThat(reader.position()).isEqualTo(writer.position()).isGreaterThan(wrap);
        }
    }
}
