package io.verbena.stream;

import io.verbena.base.Access;
import io.verbena.base.Limit;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** A completion queue, and seats for as many queue pairs as it has room for. A request's id has its seat in the high half. */
final class StreamQueues {
    final Adapter adapter;
    private final CompletionQueue completions;
    private final QueuePairOptions options;
    private final @Nullable CompletionHandler[] occupants;
    private final CompletionHandler dispatch = this::dispatch;
    private final BitSet taken = new BitSet();

    /** A closed pair's completions keep their room until they have been polled. */
    private final BitSet vacated = new BitSet();

    StreamQueues(Adapter adapter, QueuePairOptions options, EventLoop loop, int wantedSeats) {
        int perSeat = options.sendDepth() + options.receiveDepth();
        int seats = Math.max(1, adapter.fit((long) wantedSeats * perSeat, Limit.COMPLETION_QUEUE_CAPACITY) / perSeat);
        this.adapter = adapter;
        this.options = options;
        this.occupants = new CompletionHandler[seats];
        this.completions = adapter.device.newCompletionQueue(seats * perSeat);
        try {
            loop.addSource(completions::join);
        } catch (RuntimeException failure) {
            completions.close();
            throw failure;
        }
    }

    boolean hasRoom() {
        return taken.cardinality() < occupants.length;
    }

    Seat newSeat() {
        RcQueuePair pair = adapter.domain.newRcQueuePair(completions, options);
        try {
            // A stream publishes no key. Its only remote operation is the empty WRITE of a pulse.
            pair.modify(
                    QueuePairState.INIT,
                    QueuePairAttributes.builder()
                            .port(pair.path().port().number())
                            .partitionKeyIndex(options.partitionKeyIndex())
                            .access(Access.REMOTE_WRITE)
                            .build());
        } catch (RuntimeException failure) {
            pair.close();
            throw failure;
        }
        int number = taken.nextClearBit(0);
        taken.set(number);
        return new Seat(number, pair);
    }

    int poll(int batch) {
        int work = completions.poll(dispatch, batch);
        if (work == 0 && !vacated.isEmpty()) {
            taken.andNot(vacated);
            vacated.clear();
        }
        return work;
    }

    private void dispatch(Completion completion) {
        CompletionHandler occupant = occupants[(int) (completion.id() >>> Integer.SIZE)];
        if (occupant != null) occupant.onCompletion(completion);
    }

    /** Every seat has been closed. */
    void close() {
        completions.close();
    }

    /** A queue pair that starts in INIT. */
    final class Seat {
        final RcQueuePair pair;
        final Adapter adapter = StreamQueues.this.adapter;
        private final int number;

        private Seat(int number, RcQueuePair pair) {
            this.number = number;
            this.pair = pair;
        }

        void occupy(CompletionHandler occupant) {
            occupants[number] = occupant;
        }

        /** The id for a request, whose low half is the occupant's own. */
        long idOf(int request) {
            return (long) number << Integer.SIZE | Integer.toUnsignedLong(request);
        }

        /** Hands out every completion that is in the shared queue by now. Not from within a poll of it. */
        void catchUp() {
            int left = occupants.length * (options.sendDepth() + options.receiveDepth());
            for (int work = 1; work > 0 && left > 0; left -= work) work = poll(left);
        }

        void close() {
            pair.close();
            occupants[number] = null;
            vacated.set(number);
        }
    }
}
