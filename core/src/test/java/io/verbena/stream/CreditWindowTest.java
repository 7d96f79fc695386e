package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class CreditWindowTest {
    private static final StreamQueueSizes USUAL = new StreamQueueSizes(8192, 128, 128);

    private final CreditWindow credits = new CreditWindow(USUAL, USUAL);

    @Test
    void theWindowIsTheSmallerQueueLessThree() {
        assertThat(credits.left()).isEqualTo(125);
        assertThat(new CreditWindow(new StreamQueueSizes(8192, 64, 16), USUAL).left())
                .isEqualTo(61);
        assertThat(new CreditWindow(USUAL, new StreamQueueSizes(8192, 4096, 20)).left())
                .isEqualTo(17);
    }

    @Test
    void withinABurstOneMessageInAQuarterOfTheWindowIsSolicited() {
        assertThat(IntStream.rangeClosed(1, 100).filter(_ -> credits.spend(8, false)))
                .containsExactly(32, 64, 96);
        assertThat(credits.spend(8, true)).isTrue();
    }

    @Test
    void aMebibyteOrAQuarterOfTheCreditsIsSolicitedToo() {
        assertThat(credits.spend(1 << 20, false)).isFalse();
        assertThat(credits.spend(1, false)).isTrue();
        for (int i = 0; i < 32; i++) credits.onReceiveReposted();
        assertThat(credits.spend(1, false)).isTrue();
        assertThat(credits.takeOwed()).isEqualTo(32);
    }

    @Property
    void noImmediateGivesMoreCreditsThanTheWindow(@ForAll int returned, @ForAll @IntRange(max = 13) int spent) {
        var sizes = new StreamQueueSizes(8192, 16, 16);
        var credits = new CreditWindow(sizes, sizes);
        for (int i = 0; i < spent; i++) credits.spend(1, true);

        assertThat(credits.onReturned(returned)).isEqualTo(returned >= 0 && returned <= spent);
        assertThat(credits.left()).isBetween(0, 13);
    }
}
