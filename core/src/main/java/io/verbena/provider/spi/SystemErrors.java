package io.verbena.provider.spi;

import io.verbena.base.RdmaException;
import io.verbena.base.RdmaException.Kind;
import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.SystemCallException;
import java.util.function.Supplier;

/** Translates failed system calls into exceptions that name a remedy. */
public final class SystemErrors {
    private SystemErrors() {}

    /** Runs {@code work} and translates its failure. The {@code action} completes the sentence "Cannot ...". */
    public static <T> T attempt(String action, Supplier<T> work) {
        try {
            return work.get();
        } catch (SystemCallException failure) {
            throw explain(action, failure);
        }
    }

    public static RdmaException explain(String action, SystemCallException failure) {
        String what = "Cannot %s (%s).".formatted(action, failure.getMessage());
        String limit = switch (failure.errno()) {
            case Errno.EMFILE, Errno.ETOOMANYREFS -> "Close something, or raise the descriptor limit with `ulimit -n`.";
            case Errno.ENFILE -> "Close something, or raise fs.file-max with sysctl.";
            case Errno.ENOMEM, Errno.ENOSPC ->
                "Ask for less, or raise the memory limit, `ulimit -v` or vm.max_map_count.";
            case Errno.EFBIG -> "Shared memory counts as a file: raise the file size limit with `ulimit -f`.";
            default -> null;
        };
        return limit == null
                ? new RdmaException(Kind.FAILED, what, failure)
                : new RdmaException(Kind.EXHAUSTED, what + " " + limit, failure);
    }
}
