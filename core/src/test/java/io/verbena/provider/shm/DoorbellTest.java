package io.verbena.provider.shm;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The worker is not registered with the device, so that only the test polls it. */
@Tag("race")
class DoorbellTest {
    private static final int INDEX = 3;
    private static final long DEADLINE_NANOS = 1000;

    @AutoClose
    private final Arena arena = Arena.ofConfined();

    @AutoClose
    private final ShmDevice device = ShmDevice.open();

    private final DeviceDirectory directory = new DeviceDirectory(arena.allocate(DeviceDirectory.BYTES, Long.BYTES));
    private final ShmWorker worker = new ShmWorker(device.service(), directory, INDEX);

    private final class RecordingTask extends WorkerTask {
        private boolean wasPolled;
        private boolean isBlocked;

        RecordingTask() {
            super(DoorbellTest.this.worker);
        }

        @Override
        int progress(int budget) {
            wasPolled = true;
            return 0;
        }

        @Override
        boolean isBlocked() {
            return isBlocked;
        }

        @Override
        long runTimers(long now) {
            return DEADLINE_NANOS;
        }
    }

    @Test
    void aDoorbellWakesOnlyItsOwnTaskAmongThousands() {
        List<RecordingTask> tasks = add(4000);

        for (int position : List.of(0, 63, 64, 3999)) tasks.get(position).wake();

        assertThat(polledAmong(tasks)).containsExactly(0, 63, 64, 3999);
        assertThat(directory.isRung(INDEX)).isFalse();
    }

    @Test
    void tasksShareDoorbellsOnceTheyOutnumberThem() {
        List<RecordingTask> tasks = add(10_000);

        tasks.getLast().wake();

        assertThat(polledAmong(tasks)).containsExactly(1807, 5903, 9999);
    }

    @Test
    void aDoorbellWithoutATaskOrOfAnotherWorkerWakesNothing() {
        List<RecordingTask> tasks = add(2);
        int first = tasks.getFirst().doorbellId;

        directory.ring(first + DeviceDirectory.DOORBELLS_PER_WORKER - 1L);
        directory.ring((long) first + DeviceDirectory.DOORBELLS_PER_WORKER);
        tasks.getLast().wake();

        assertThat(polledAmong(tasks)).containsExactly(1);
    }

    @Test
    void aBlockedTaskIsPolledOnlyWhenItIsWokenOrItsDeadlineComes() {
        List<RecordingTask> tasks = add(3);
        tasks.get(1).isBlocked = tasks.get(2).isBlocked = true;
        tasks.forEach(WorkerTask::wake);
        assertThat(worker.park(0)).isEqualTo(DEADLINE_NANOS);
        tasks.forEach(task -> task.wasPolled = false);

        worker.tick(DEADLINE_NANOS - 1);
        assertThat(polledAmong(tasks)).containsExactly(0);
        tasks.get(1).wake();
        assertThat(polledAmong(tasks)).containsExactly(0, 1);
        worker.tick(DEADLINE_NANOS);
        assertThat(polledAmong(tasks)).containsExactly(0, 1, 2);
    }

    private List<RecordingTask> add(int count) {
        List<RecordingTask> tasks =
                Stream.generate(RecordingTask::new).limit(count).toList();
        tasks.forEach(worker::add);
        return tasks;
    }

    private List<Integer> polledAmong(List<RecordingTask> tasks) {
        worker.progress(1);
        return IntStream.range(0, tasks.size())
                .filter(position -> tasks.get(position).wasPolled)
                .boxed()
                .toList();
    }
}
