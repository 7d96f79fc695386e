package io.verbena.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import org.junit.jupiter.api.Test;

class RegionAllocatorTest {
    private final RegionAllocator allocator = new RegionAllocator(
            3,
            NodeOptions.builder()
                    .baseOffset(1024)
                    .regionBytes(4096)
                    .allocationStart(1030)
                    .reserved(2000, 100)
                    .build());

    @Test
    void itAlignsFromItsStartAndStepsOverTheReservedRange() {
        assertThat(allocator.allocate(10)).isEqualTo(GlobalAddress.of(3, 1088));
        assertThat(allocator.allocate(902, 1)).isEqualTo(GlobalAddress.of(3, 1098));
        assertThat(allocator.allocate(1, 8)).isEqualTo(GlobalAddress.of(3, 2104));
    }

    @Test
    void aRefusalTakesNothingAndACheckpointFreesWhatCameAfterIt() {
        long checkpoint = allocator.checkpoint();
        assertThatThrownBy(() -> allocator.allocate(Long.MAX_VALUE)).hasMessageContaining("regionBytes");
        assertThatThrownBy(() -> allocator.allocate(1, 1L << 62)).hasMessageContaining("regionBytes");
        assertThatThrownBy(() -> allocator.allocate(1, 3)).hasMessageContaining("power of two");
        assertThat(allocator.checkpoint()).isEqualTo(checkpoint);

        long all = allocator.allocate(3020, 1);
        assertThatThrownBy(() -> allocator.allocate(1, 1)).isInstanceOf(RdmaException.class);
        allocator.restore(checkpoint);
        assertThat(allocator.allocate(3020, 1)).isEqualTo(all);
        assertThatThrownBy(() -> allocator.restore(1029)).hasMessageContaining("checkpoint");
    }

    @Test
    void optionsAndAddressesOutsideTheirRangesAreRefused() {
        assertThatThrownBy(NodeOptions.builder().regionBytes(100).reserved(50, 51)::build)
                .hasMessageContaining("reserved size");
        assertThatThrownBy(NodeOptions.builder().baseOffset(GlobalAddress.MAX_OFFSET)::build)
                .hasMessageContaining("end");
        assertThatThrownBy(() -> GlobalAddress.of(0, 1L << 48)).hasMessageContaining("2^48");
        assertThat(GlobalAddress.format(GlobalAddress.of(GlobalAddress.MAX_NODE, 255) + 1))
                .isEqualTo("65535:0x100");
    }
}
