package io.verbena.provider.shm;

import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** Drives the tasks of one completion queue. A poll visits only the active tasks, so idle tasks cost nothing. */
final class ShmWorker extends Worker {
    private static final int RECHECK_BUDGET = 64;

    final int index;

    private final DeviceDirectory directory;
    private final AtomicInteger doorbellsAssigned = new AtomicInteger();
    private final List<List<WorkerTask>> tasksByBit = new ArrayList<>();
    private WorkerTask[] active = new WorkerTask[4];
    private int activeCount;

    /** Blocked tasks to poll again at their deadlines. A task that is woken or removed stays listed until then. */
    private final List<WorkerTask> scheduled = new ArrayList<>();

    /** No scheduled task is due before this time. */
    private long firstDueAt;

    ShmWorker(WorkerService service, DeviceDirectory directory, int index) {
        super(service);
        this.directory = directory;
        this.index = index;
        directory.setSleeping(index, true);
    }

    int nextDoorbellId() {
        return index * DeviceDirectory.DOORBELLS_PER_WORKER
                + Math.floorMod(doorbellsAssigned.getAndIncrement(), DeviceDirectory.DOORBELLS_PER_WORKER);
    }

    void ring(int doorbellId) {
        if (directory.ring(doorbellId)) service.serveBy(service.nanoTime());
    }

    void add(WorkerTask task) {
        int bit = task.doorbellId % DeviceDirectory.DOORBELLS_PER_WORKER;
        while (tasksByBit.size() <= bit) tasksByBit.add(new ArrayList<>());
        tasksByBit.get(bit).add(task);
    }

    /** A removed task may still be polled until the next tick, and must then do nothing. */
    void remove(WorkerTask task) {
        task.isRemoved = true;
        tasksByBit.get(task.doorbellId % DeviceDirectory.DOORBELLS_PER_WORKER).remove(task);
    }

    void activate(WorkerTask task) {
        if (!task.hasWorked) task.hasWorked = true;
        if (!task.isActive) addActive(task);
    }

    private void addActive(WorkerTask task) {
        if (activeCount == active.length) active = Arrays.copyOf(active, 2 * activeCount);
        active[activeCount++] = task;
        task.isActive = true;
    }

    @Override
    protected int progress(int budget) {
        if (directory.isRung(index)) activateRungTasks();
        int total = 0;
        for (int i = 0; i < activeCount; i++) {
            WorkerTask task = active[i];
            int work = progressOf(task, budget);
            if (work == 0) continue;
            task.hasWorked = true;
            total += work;
        }
        return total;
    }

    private static int progressOf(WorkerTask task, int budget) {
        try {
            return task.progress(budget);
        } catch (RuntimeException | Error failure) {
            task.onException();
            throw failure;
        }
    }

    @Override
    protected void rescheduleAll() {
        for (int bit = 0; bit < tasksByBit.size(); bit++) activateTasksOf(bit);
    }

    private void activateRungTasks() {
        for (long words = directory.takeRungWords(index); words != 0; words &= words - 1) {
            int word = Long.numberOfTrailingZeros(words);
            for (long bits = directory.takeRungBits(index, word); bits != 0; bits &= bits - 1) {
                activateTasksOf(word * Long.SIZE + Long.numberOfTrailingZeros(bits));
            }
        }
    }

    private void activateTasksOf(int bit) {
        // A peer may ring any doorbell, even one that a closed worker with this index assigned.
        if (bit >= tasksByBit.size()) return;
        List<WorkerTask> tasks = tasksByBit.get(bit);
        for (int i = 0; i < tasks.size(); i++) activate(tasks.get(i));
    }

    @Override
    protected void tick(long now) {
        deactivateIdleTasks(now);
    }

    @Override
    protected long park(long now) {
        if (directory.isRung(index)) activateRungTasks();
        for (int i = 0; i < activeCount; i++) active[i].hasWorked = false;
        directory.setSleeping(index, true);
        long delay = deactivateIdleTasks(now);
        return directory.isRung(index) ? 0 : delay;
    }

    /**
     * Stops polling the tasks that have had no work since the last call, and are blocked or have no timer. Returns the
     * time to the next deadline.
     */
    private long deactivateIdleTasks(long now) {
        if (!scheduled.isEmpty() && now - firstDueAt >= 0) activateDueTasks(now);
        for (int i = 0; i < activeCount; i++) {
            if (!active[i].hasWorked) active[i].armDoorbell();
        }
        VarHandle.fullFence();
        long minDelay = WorkerService.NEVER;
        for (int i = activeCount - 1; i >= 0; i--) {
            WorkerTask task = active[i];
            task.afterFence();
            int work = progressOf(task, RECHECK_BUDGET);
            long delay = task.runTimers(now);
            minDelay = Math.min(minDelay, work > 0 ? 0 : delay);
            boolean isIdle = !task.hasWorked && work == 0;
            boolean awaitsDeadline = isIdle && delay != WorkerService.NEVER && task.isBlocked();
            if (awaitsDeadline) schedule(task, now + delay);
            if (task.isRemoved || awaitsDeadline || (isIdle && delay == WorkerService.NEVER)) {
                task.isActive = false;
                active[i] = active[--activeCount];
                Arrays.fill(active, activeCount, activeCount + 1, null);
            }
            task.hasWorked = work > 0;
        }
        return scheduled.isEmpty() ? minDelay : Math.clamp(firstDueAt - now, 0, minDelay);
    }

    private void schedule(WorkerTask task, long dueAt) {
        if (scheduled.isEmpty() || dueAt - firstDueAt < 0) firstDueAt = dueAt;
        if (!task.isScheduled) scheduled.add(task);
        task.isScheduled = true;
        task.dueAt = dueAt;
    }

    private void activateDueTasks(long now) {
        firstDueAt = now + WorkerService.NEVER;
        for (int i = scheduled.size() - 1; i >= 0; i--) {
            WorkerTask task = scheduled.get(i);
            if (task.dueAt - now > 0) {
                if (task.dueAt - firstDueAt < 0) firstDueAt = task.dueAt;
                continue;
            }
            if (!task.isActive) addActive(task);
            task.isScheduled = false;
            scheduled.set(i, scheduled.getLast());
            scheduled.removeLast();
        }
    }

    @Override
    protected void unpark() {
        directory.setSleeping(index, false);
    }

    @Override
    protected boolean isWakeRequested() {
        return directory.isRung(index);
    }
}
