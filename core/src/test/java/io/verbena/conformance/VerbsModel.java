package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Opcode;
import io.verbena.base.Status;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePair;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Predicts the memory contents and completions of two hosts, assuming that every request follows the specification. */
final class VerbsModel {
    record Expected(long id, Status status, Opcode opcode, long length, int immediate) {
        static Expected of(Completion actual) {
            return new Expected(actual.id(), actual.status(), actual.opcode(), actual.length(), actual.immediate());
        }
    }

    private record Queue(int pair, boolean receives) {}

    static final class Side {
        final Host host;
        final byte[] memory;
        private final Map<Queue, ArrayDeque<Expected>> expected = new HashMap<>();
        private int outstanding;

        Side(Host host, long seed) {
            this.host = host;
            this.memory = host.fill(0, Host.MEMORY_BYTES, seed);
        }

        void expect(QueuePair pair, Expected completion) {
            boolean receives = completion.opcode == Opcode.RECEIVE || completion.opcode == Opcode.RECEIVE_WRITE;
            expected.computeIfAbsent(new Queue(pair.number(), receives), _ -> new ArrayDeque<>())
                    .add(completion);
            outstanding++;
        }
    }

    final Side near;
    final Side far;

    VerbsModel(Host nearHost, Host farHost) {
        near = new Side(nearHost, 1);
        far = new Side(farHost, 2);
    }

    /** Checks the order of completions within each queue, but not between queues. */
    void checkCompletions() {
        for (Side side : List.of(near, far)) {
            for (; side.outstanding > 0; side.outstanding--) {
                List<Completion> taken = Host.take(side.host.completions, Host.PATIENCE);
                assertThat(taken).as("one of %s", side.expected).isNotEmpty();
                Completion actual = taken.getFirst();
                var queue = new Queue(actual.queuePairNumber(), actual.isReceive());
                assertThat(Expected.of(actual))
                        .isEqualTo(side.expected
                                .getOrDefault(queue, new ArrayDeque<>())
                                .poll());
            }
        }
    }

    void checkMemory() {
        for (Side side : List.of(near, far)) {
            assertThat(side.host.memory.segment().mismatch(MemorySegment.ofArray(side.memory)))
                    .as("the first wrong byte")
                    .isEqualTo(-1);
        }
    }
}
