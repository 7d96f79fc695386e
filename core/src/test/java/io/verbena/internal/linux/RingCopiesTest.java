package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The sizes lie on both sides of the one from which libc copies. */
class RingCopiesTest {
    private static final int FROM = 3;
    private static final int TO = 13;

    private final byte[] bytes = new byte[9000];
    private final MemorySegment ring = Arena.ofAuto().allocate(9000);

    RingCopiesTest() {
        new SplittableRandom(1).nextBytes(bytes);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2047, 2048, 8191})
    void everyKindOfSourceIsCopiedExactly(int length) {
        MemorySegment offHeap = Arena.ofAuto().allocateFrom(JAVA_BYTE, bytes);
        for (MemorySegment source : List.of(offHeap, MemorySegment.ofArray(bytes))) {
            for (MemorySegment view : List.of(source, source.asReadOnly())) {
                assertCopies(length, target -> RingCopies.copy(view, FROM, target, TO, length));
                ByteBuffer buffer = view.asByteBuffer().position(FROM);
                assertCopies(length, target -> RingCopies.copy(buffer, target, target.asByteBuffer(), TO, length));
                assertThat(buffer.position()).isEqualTo(FROM);
            }
        }
        assertCopies(length, target -> RingCopies.copy(Arrays.copyOfRange(bytes, FROM, FROM + length), target, TO));
    }

    private void assertCopies(int length, Consumer<MemorySegment> copy) {
        byte[] expected = new byte[bytes.length];
        System.arraycopy(bytes, FROM, expected, TO, length);

        copy.accept(ring.fill((byte) 0));

        assertThat(ring.toArray(JAVA_BYTE)).isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(ints = {100, 4096})
    void aCopyPastEitherEndIsRefusedAndWritesNothing(int length) {
        long tooFar = bytes.length - length + 1L;
        for (MemorySegment source :
                List.of(Arena.ofAuto().allocateFrom(JAVA_BYTE, bytes), MemorySegment.ofArray(bytes))) {
            assertThatIndexOutOfBoundsException().isThrownBy(() -> RingCopies.copy(source, tooFar, ring, 0, length));
            assertThatIndexOutOfBoundsException().isThrownBy(() -> RingCopies.copy(source, 0, ring, tooFar, length));
            assertThatIndexOutOfBoundsException().isThrownBy(() -> RingCopies.copy(source, -1, ring, 0, length));
        }
        assertThat(ring.toArray(JAVA_BYTE)).containsOnly(0);
    }

    @ParameterizedTest
    @ValueSource(ints = {100, 4096})
    void memoryThatIsFreedOrAnotherThreadsIsRefused(int length) {
        MemorySegment memory;
        try (Arena arena = Arena.ofConfined()) {
            memory = arena.allocate(length);
            assertThat(CompletableFuture.runAsync(() -> RingCopies.copy(memory, 0, ring, 0, length))
                            .handle((_, failure) -> failure)
                            .join())
                    .hasCauseInstanceOf(WrongThreadException.class);
        }
        assertThatIllegalStateException().isThrownBy(() -> RingCopies.copy(memory, 0, ring, 0, length));
        assertThatIllegalStateException().isThrownBy(() -> RingCopies.copy(ring, 0, memory, 0, length));
        assertThatIllegalStateException().isThrownBy(() -> RingCopies.copy(new byte[length], memory, 0));
    }

    @Test
    void aMappedFileThatHasBeenCutShortThrowsAndDoesNotCrash(@TempDir Path directory) throws IOException {
        try (FileChannel file = FileChannel.open(Files.write(directory.resolve("file"), bytes), READ, WRITE)) {
            ByteBuffer slice =
                    file.map(FileChannel.MapMode.READ_ONLY, 0, bytes.length).slice(8, 4096);
            file.truncate(0);

            assertThatThrownBy(() -> {
                        RingCopies.copy(slice, ring, ring.asByteBuffer(), 0, 4096);
                        // The JVM may hold the error back until the thread next leaves Java code.
                        Thread.sleep(1);
                    })
                    .isInstanceOf(InternalError.class);
        }
    }
}
