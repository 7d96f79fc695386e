package io.verbena.sim;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Opcode;
import io.verbena.base.Status;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;

/** Random requests over one connection, with the checks that must hold whatever the network does. */
final class RandomWorkload {
    static final int REQUESTS = 24;

    private static final int SLOT = 8192;
    /** The memory of one workload. On the far host, the first slot is the counter that the atomics increment. */
    static final int AREA_BYTES = (REQUESTS + 1) * SLOT;

    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Request(Opcode opcode, byte[] data) {}

    final ConnectedHosts connection;

    private final List<Request> requests = new ArrayList<>();
    private final ArrayDeque<Integer> unreceived = new ArrayDeque<>();
    private final ArrayDeque<Integer> unposted = new ArrayDeque<>();
    private final RandomGenerator random;
    private final long areaOffset;
    private int ended;
    private int succeeded;
    private long additions;

    RandomWorkload(ConnectedHosts connection, int areaIndex, RandomGenerator random) {
        this.connection = connection;
        this.areaOffset = (long) areaIndex * AREA_BYTES;
        this.random = random;
    }

    private long slotOf(long id) {
        return areaOffset + (id + 1) * SLOT;
    }

    /** A SEND's receive is posted only after a while, so that it is often missing at first. */
    void post(Simulation simulation) {
        int id = requests.size();
        Opcode opcode = List.of(Opcode.SEND, Opcode.WRITE, Opcode.READ, Opcode.FETCH_AND_ADD)
                .get(random.nextInt(4));
        int length = opcode == Opcode.FETCH_AND_ADD ? 0 : random.nextInt(SLOT);
        Region local = connection.near().memory;
        RemoteRegion remote = connection.far().memory.remote();
        requests.add(new Request(
                opcode,
                (opcode == Opcode.READ ? connection.far() : connection.near())
                        .fill(slotOf(id), length, random.nextLong())));
        boolean accepted = switch (opcode) {
            case SEND -> connection.nearPair().trySend(id, local, slotOf(id), length);
            case WRITE -> connection.nearPair().tryWrite(id, local, slotOf(id), length, remote, slotOf(id));
            case READ -> connection.nearPair().tryRead(id, local, slotOf(id), length, remote, slotOf(id));
            default -> connection.nearPair().tryFetchAndAdd(id, local, slotOf(id), remote, areaOffset, 1);
        };
        assertThat(accepted).isTrue();
        if (opcode != Opcode.SEND) return;
        unreceived.add(id);
        unposted.add(id);
        simulation.schedule(Duration.ofNanos(random.nextInt(3_000_000)), () -> {
            int oldest = unposted.remove();
            connection.farPair().tryReceive(oldest, connection.far().memory, slotOf(oldest), SLOT);
        });
    }

    void onSendCompletion(Completion completion) {
        assertThat(completion.id()).isEqualTo(ended);
        Request request = requests.get(ended++);
        if (!completion.isSuccess()) {
            assertThat(completion.status())
                    .isEqualTo(ended == succeeded + 1 ? Status.RETRY_EXC_ERR : Status.WR_FLUSH_ERR);
            return;
        }
        assertThat(++succeeded).as("no success after a failure").isEqualTo(ended);
        assertThat((request.opcode == Opcode.READ ? connection.near() : connection.far())
                        .bytes(slotOf(completion.id()), request.data.length))
                .isEqualTo(request.data);
        if (request.opcode != Opcode.FETCH_AND_ADD) return;
        assertThat(connection.near().memory.segment().get(JAVA_LONG, slotOf(completion.id())))
                .as("each atomic runs once")
                .isEqualTo(additions++);
    }

    void onReceive(Completion completion) {
        completion.checkSuccess();
        assertThat(completion.id()).isEqualTo(unreceived.remove().longValue());
        assertThat(connection.far().bytes(slotOf(completion.id()), (int) completion.length()))
                .isEqualTo(requests.get((int) completion.id()).data);
    }

    boolean hasEnded() {
        return ended == REQUESTS;
    }

    void checkAllArrived() {
        assertThat(succeeded).isEqualTo(REQUESTS);
        assertThat(unreceived).isEmpty();
        assertThat(connection.far().memory.segment().get(JAVA_LONG, areaOffset)).isEqualTo(additions);
    }
}
