package io.verbena.sockets;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ByteRingTest {
    private final MemorySegment header = Arena.ofAuto().allocate(ByteRing.HEADER_BYTES, Long.BYTES);
    private final MemorySegment bytes = Arena.ofAuto().allocate(ByteRing.CAPACITY);
    private final ByteRing writer = new ByteRing(header, bytes);
    private final ByteRing reader = new ByteRing(header, bytes);

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3})
    void bytesComeOutAsTheyWentInWhateverTheBacklog(int seed) throws SocketException {
        var random = new Random(seed);
        long written = 0;
        long read = 0;
        boolean hasBeenFull = false;
        for (int step = 0; step < 6_000; step++) {
            int length = 1 + random.nextInt(1 << random.nextInt(19));
            boolean isFilling = step / 1_000 % 2 == 0;
            if (random.nextInt(10) < (isFilling ? 9 : 4)) {
                int taken = writer.write(ByteBuffer.wrap(PatternBytes.at(written, Math.min(length, 1 << 15))));
                written += taken;
                assertThat(taken > 0 || written - read == ByteRing.CAPACITY).isTrue();
                hasBeenFull |= taken == 0;
                continue;
            }
            ByteBuffer target = ByteBuffer.allocate(isFilling ? 1 + length / 16 : length);
            assertThat(reader.read(target)).isEqualTo(Math.min(target.capacity(), written - read));
            assertThat(target.flip()).isEqualTo(ByteBuffer.wrap(PatternBytes.at(read, target.limit())));
            read += target.limit();
            for (int sweeps = random.nextInt(50) == 0 ? 2 : 0; sweeps > 0; sweeps--) {
                if (writer.sweep()) bytes.fill((byte) 0);
            }
        }
        assertThat(hasBeenFull).isTrue();
    }

    @Test
    void aReaderThatKeepsUpLeavesAllButTheFirstPageUntouched() throws SocketException {
        for (int i = 0; i < 10_000; i++) {
            writer.write(ByteBuffer.wrap(PatternBytes.of(100)));
            reader.read(ByteBuffer.allocate(100));
        }
        assertThat(bytes.asSlice(4096).toArray(JAVA_LONG)).containsOnly(0);
        assertThat(List.of(writer.sweep(), writer.sweep())).containsOnly(false);
    }

    @Test
    void aDoorbellIsOwedOnceForEachRequest() {
        assertThat(writer.takeDoorbellRequest()).isFalse();
        reader.requestDoorbell(true);
        assertThat(writer.takeDoorbellRequest()).isTrue();
        assertThat(writer.takeDoorbellRequest()).isFalse();
    }

    @Test
    void aCorruptedHeaderIsAResetAndNothingWorse() {
        var random = new Random(1);
        int resets = 0;
        for (int i = 0; i < 20_000; i++) {
            header.setAtIndex(
                    JAVA_LONG,
                    random.nextInt(4) == 0 ? 16 : random.nextInt(3),
                    random.nextLong() >> random.nextInt(64));
            try {
                if (random.nextBoolean()) reader.read(ByteBuffer.allocate(5_000));
                else writer.write(ByteBuffer.allocate(5_000));
            } catch (SocketException _) {
                resets++;
            }
        }
        assertThat(resets).isBetween(1, 19_999);
    }
}
