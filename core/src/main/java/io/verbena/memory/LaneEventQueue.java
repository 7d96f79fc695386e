package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.PowersOfTwo;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A lane's undelivered events, in order. They are stored as longs, so a steady flow allocates nothing and stores no
 * reference.
 */
final class LaneEventQueue {

    // The kinds of event. CHANGED is a break, a new connection, or a break followed by a new connection.
    static final int COMPLETED = 0;
    static final int ATOMIC = 1;
    static final int IMMEDIATE = 2;
    static final int FAILED = 3;
    static final int CHANGED = 4;

    /** An event's words: its node above its kind, and two values. */
    private static final int WORDS = 3;

    private long[] words = new long[16 * WORDS];
    private @Nullable RdmaException[] failures = new RdmaException[16];
    private boolean hasFailures;
    private int next;
    private int end;

    int size() {
        return end - next;
    }

    /**
     * Adds an event, and returns its index.
     *
     * @param first the operation's id, the immediate, how many breaks a change tells of, or 1 for an expected failure
     * @param second an atomic's old value, an immediate's length, or the generation that works after a change, if one
     *     does
     */
    int add(int kind, int node, long first, long second) {
        if (end == failures.length) grow(end + 1);
        long[] row = words;
        int at = end * WORDS;
        row[at] = (long) node << 32 | kind;
        row[at + 1] = first;
        row[at + 2] = second;
        return end++;
    }

    /** Makes room before events are taken from the device, so that running out of memory loses none of them. */
    void reserve(int more) {
        if (failures.length - end < more) grow(end + more);
    }

    private void grow(int events) {
        long[] moreWords = Arrays.copyOf(words, PowersOfTwo.atLeast(events) * WORDS);
        failures = Arrays.copyOf(failures, PowersOfTwo.atLeast(events));
        words = moreWords;
    }

    /** A failure is expected if the user has aborted the lane under its operation. */
    void addFailure(OperationFailure failure, boolean isExpected) {
        attach(add(FAILED, failure.node(), isExpected ? 1 : 0, 0), failure);
    }

    private void attach(int index, RdmaException failure) {
        if (failures[index] == null) failures[index] = failure;
        hasFailures = true;
    }

    void addBreak(int node, long breaks, RdmaException cause) {
        int index = changeOf(node);
        words[index * WORDS + 1] = breaks;
        words[index * WORDS + 2] = 0;
        attach(index, cause);
    }

    void addConnection(int node, long generation) {
        int index = changeOf(node);
        words[index * WORDS + 2] = generation;
    }

    /** Returns the node's last event if that is a change, or else adds one. Merging keeps changes from piling up. */
    private int changeOf(int node) {
        int last = end - 1;
        while (last >= next && node(last) != node) last--;
        return last >= next && kind(last) == CHANGED ? last : add(CHANGED, node, 0, 0);
    }

    /** Moves all events to {@code target}, which must be empty. */
    void moveTo(LaneEventQueue target) {
        target.clear();
        if (target.failures.length < end) target.grow(end);
        long[] from = words;
        long[] to = target.words;
        for (int i = 0, count = end * WORDS; i < count; i++) to[i] = from[i];
        if (hasFailures) System.arraycopy(failures, 0, target.failures, 0, end);
        target.hasFailures = hasFailures;
        target.end = end;
        clear();
    }

    /** Removes the next event. The index that this returns is valid until the queue receives more events. */
    int take() {
        return next++;
    }

    /** Puts back the change that was just taken, without its break, so that its new connection is delivered next. */
    void putBackWithoutFailure() {
        failures[--next] = null;
    }

    int kind(int index) {
        return (int) words[index * WORDS];
    }

    int node(int index) {
        return (int) (words[index * WORDS] >>> 32);
    }

    long first(int index) {
        return words[index * WORDS + 1];
    }

    long second(int index) {
        return words[index * WORDS + 2];
    }

    @Nullable
    RdmaException failure(int index) {
        return failures[index];
    }

    long immediates() {
        return indexesOf(IMMEDIATE).count();
    }

    /**
     * Returns the nodes whose queued operations have failed unexpectedly. A node whose first failure has been taken is
     * left out, because a user who closes on that failure knows that the later operations have failed too.
     */
    IntStream failedNodes() {
        return indexesOf(FAILED)
                .filter(index -> first(index) == 0)
                .map(this::node)
                .distinct()
                .filter(node -> !hasTakenFailureOf(node));
    }

    private boolean hasTakenFailureOf(int node) {
        return IntStream.range(0, next).anyMatch(index -> kind(index) == FAILED && node(index) == node);
    }

    private IntStream indexesOf(int kind) {
        return IntStream.range(next, end).filter(index -> kind(index) == kind);
    }

    void clear() {
        if (hasFailures) Arrays.fill(failures, 0, end, null);
        hasFailures = false;
        next = end = 0;
    }
}
