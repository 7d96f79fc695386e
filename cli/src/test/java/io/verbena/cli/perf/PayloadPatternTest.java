package io.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.cli.support.CommandFailure;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PayloadPatternTest {
    @ParameterizedTest
    @ValueSource(ints = {1, 7, 8, 9, 16, 29})
    void verifyingCatchesAnyWrongByteAndTheStampAloneCatchesAStaleMessage(int size) {
        MemorySegment memory = Arena.ofAuto().allocate(size);
        var verifying = new PayloadPattern(size, true);
        verifying.write(memory, 0, 300);
        verifying.check(memory, 0, 300);
        assertThatThrownBy(() -> new PayloadPattern(size, false).check(memory, 0, 301))
                .isInstanceOf(CommandFailure.class);

        for (int at = 0; at < size; at++) {
            verifying.write(memory, 0, 300);
            memory.set(JAVA_BYTE, at, (byte) (memory.get(JAVA_BYTE, at) ^ 1));
            assertThatThrownBy(() -> verifying.check(memory, 0, 300)).isInstanceOf(CommandFailure.class);
        }
    }
}
