package io.verbena.transport;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.provider.shm.ProcessResources;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("race")
class PoolTest {
    private static final int CAP = 16 << 20;
    private static final int FOR_LEASES = 7 << 20;

    private final List<String> before = ProcessResources.now();
    private final Context context =
            Context.open(Testbed.options().device("shm").poolBytes(CAP).build());

    @AfterEach
    void nothingIsLeft() {
        context.close();
        ProcessResources.awaitReturnTo(before);
    }

    @Test
    void everySizeGetsAnAlignedBufferThatWastesAtMostAQuarter() {
        for (long size = 0; size <= FOR_LEASES; size += 1 + size / 7) {
            try (Lease lease = context.lease(size)) {
                assertThat(lease.segment().byteSize()).isEqualTo(size);
                assertThat(lease.segment().address() % 64).isZero();
                assertThat(context.counters().get("pool.leased_bytes")).isBetween(size, Math.max(256, size + size / 4));
            }
            assertThat(context.counters().get("pool.mapped_bytes")).isLessThanOrEqualTo(FOR_LEASES);
        }
    }

    @Test
    void aFullPoolSaysSoAndServesAnySizeAgainAfterRelease() {
        List<Lease> leases = new ArrayList<>();
        for (Lease lease; (lease = context.tryLease(4096)) != null; ) leases.add(lease);
        assertThat(leases).hasSize(FOR_LEASES / 4096);
        assertThatThrownBy(() -> context.lease(1))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining("VERBENA_POOL_BYTES");

        leases.forEach(Lease::close);
        context.lease(FOR_LEASES).close();
        assertThatThrownBy(() -> context.tryLease(FOR_LEASES + 1)).hasMessageContaining("7 MiB of the pool's 16 MiB");
    }

    @Test
    void closingALeaseAgainDoesNotTakeItsSuccessorsMemory() {
        Lease first = context.lease(100);
        first.close();
        try (Lease second = context.lease(100)) {
            first.close();
            try (Lease third = context.lease(100)) {
                assertThat(third.segment().address())
                        .isNotEqualTo(second.segment().address());
            }
        }
        assertThatThrownBy(first::segment).hasMessageContaining("closed");
    }

    @Test
    void aLeaseOutlivesItsContext() {
        try (Lease whole = context.lease(100);
                Lease slice = whole.slice(10, 1)) {
            context.close();
            whole.segment().fill((byte) 7);
            assertThat(slice.segment().toArray(JAVA_BYTE)).containsExactly(7);
            assertThatThrownBy(() -> context.lease(1)).hasMessageContaining("context is closed");
        }
    }

    @Test
    void registeredMemoryCannotBeFreedWhileItIsLeased() {
        try (Arena arena = Arena.ofShared();
                Lease _ = context.register(arena.allocate(2L * CAP))) {
            assertThatThrownBy(arena::close).isInstanceOf(IllegalStateException.class);
        }
        assertThatThrownBy(() -> context.register(MemorySegment.ofArray(new byte[1])))
                .hasMessageContaining("Heap");
    }

    @Test
    void threadsThatLeaseAndReleaseAtTheCapNeverShareABuffer() throws Exception {
        List<Callable<Object>> threads = LongStream.range(0, 4)
                .mapToObj(mark -> Executors.callable(() -> churn(mark)))
                .toList();
        try (ExecutorService executor = Executors.newFixedThreadPool(4)) {
            for (Future<Object> done : executor.invokeAll(threads)) done.get();
        }
        assertThat(context.counters().get("pool.shortages")).isPositive();
        assertThat(context.counters().get("pool.leased_bytes")).isZero();
    }

    private void churn(long mark) {
        var random = new Random(mark);
        Queue<Lease> held = new ArrayDeque<>();
        for (int i = 0; i < 100_000; i++) {
            Lease lease = context.tryLease(i % 500 == 0 ? random.nextInt(8, FOR_LEASES) : 8 + 300 * random.nextInt(3));
            if (lease != null) {
                lease.segment().set(JAVA_LONG, 0, mark);
                held.add(lease);
            }
            if (held.size() < 8) continue;
            try (Lease oldest = held.remove()) {
                assertThat(oldest.segment().get(JAVA_LONG, 0)).isEqualTo(mark);
            }
        }
        held.forEach(Lease::close);
    }

    @Test
    void aLeaseIsZerosUnlessItIsAskedForUnzeroed() {
        for (int size : new int[] {100, 100_000}) {
            try (Lease used = context.lease(size)) {
                used.segment().fill((byte) 7);
            }
            try (Lease unzeroed = context.leaseUnzeroed(size)) {
                assertThat(unzeroed.segment().toArray(JAVA_BYTE)).containsOnly(7);
            }
            try (Lease zeroed = size == 100 ? context.lease(size) : context.tryLease(size)) {
                assertThat(zeroed.segment().toArray(JAVA_BYTE)).containsOnly(0);
            }
        }
    }
}
