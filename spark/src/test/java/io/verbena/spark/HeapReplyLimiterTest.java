package io.verbena.spark;

import static io.verbena.spark.HeapReplyLimiter.Admission.ADMITTED;
import static io.verbena.spark.HeapReplyLimiter.Admission.REFUSED;
import static io.verbena.spark.HeapReplyLimiter.Admission.WAITING;
import static io.verbena.spark.HeapReplyLimiter.MAX_REPLIES;
import static io.verbena.spark.HeapReplyLimiter.MAX_REPLIES_PER_READER;
import static io.verbena.spark.HeapReplyLimiter.MAX_WAITING_PER_READER;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.UUID;
import org.junit.jupiter.api.Test;

class HeapReplyLimiterTest {
    private final HeapReplyLimiter<Integer> limiter = new HeapReplyLimiter<>();

    private static UUID reader(int number) {
        return new UUID(0, number);
    }

    @Test
    void aSlowReaderHoldsUpOnlyItsOwnReplies() {
        for (int i = 0; i < MAX_REPLIES_PER_READER; i++)
            assertThat(limiter.admit(reader(0), -1)).isEqualTo(ADMITTED);
        for (int i = 0; i < MAX_WAITING_PER_READER; i++)
            assertThat(limiter.admit(reader(0), i)).isEqualTo(WAITING);
        assertThat(limiter.admit(reader(0), -1)).isEqualTo(REFUSED);

        assertThat(limiter.admit(reader(1), -1)).isEqualTo(ADMITTED);
        assertThat(limiter.release(reader(1))).isNull();
        assertThat(limiter.release(reader(0))).isZero();
        assertThat(limiter.release(reader(0))).isOne();
    }

    @Test
    void theHeapHoldsOnlySoManyRepliesOfAllReaders() {
        for (int i = 0; i < MAX_REPLIES; i++)
            assertThat(limiter.admit(reader(i), i)).isEqualTo(ADMITTED);

        assertThat(limiter.admit(reader(99), 99)).isEqualTo(WAITING);
        assertThat(limiter.release(reader(3))).isEqualTo(99);
        assertThat(limiter.admit(reader(3), 3)).isEqualTo(WAITING);
    }
}
