package io.verbena.spark;

import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;

/**
 * An executor's process, which a job of the same application may stop or kill.
 *
 * @param driver the process that started it
 */
record ExecutorProcess(long pid, long driver) implements Serializable {
    /** Call it on the driver. */
    static ExecutorProcess of(ExecutorTasks executors, String executor) {
        return new ExecutorProcess(
                executors.call(executor, () -> ProcessHandle.current().pid()),
                ProcessHandle.current().pid());
    }

    void stop() {
        signal("STOP");
    }

    void resume() {
        signal("CONT");
    }

    void kill() {
        if (!process().destroyForcibly()) throw new AssertionError("Cannot kill " + this);
    }

    /** Throws unless the number still names a child of the driver. */
    private ProcessHandle process() {
        return ProcessHandle.of(pid)
                .filter(process -> pid > 1
                        && process.parent()
                                .filter(parent -> parent.pid() == driver)
                                .isPresent())
                .orElseThrow(() -> new AssertionError(this + " is no executor of this application"));
    }

    private void signal(String name) {
        try {
            Process kill = new ProcessBuilder(
                            "sh", "-c", "kill -" + name + " " + process().pid())
                    .start();
            if (!kill.waitFor(Duration.ofMinutes(1)) || kill.exitValue() != 0)
                throw new AssertionError("Cannot send " + name + " to " + this);
        } catch (IOException | InterruptedException failure) {
            throw new AssertionError(failure);
        }
    }
}
