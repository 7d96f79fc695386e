package io.verbena.cli.conformance;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.base.Status;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;

/**
 * One end's completion queue and region, with a copy of what the region should hold. The whole region is compared, so a
 * byte that lands outside its message is found too.
 */
final class LoopbackEnd {
    private static final int REGION_BYTES = 128 << 10;
    private static final long POLL_PAUSE_NANOS = 100_000;

    final Region region;
    final CompletionQueue completions;
    private final byte[] expected = new byte[REGION_BYTES];
    private final SplittableRandom random;
    private final String role;
    private final PeerTimeout timeout;

    LoopbackEnd(String role, ProtectionDomain domain, Set<Access> rights, int capacity, PeerTimeout timeout) {
        this.role = role;
        this.timeout = timeout;
        random = new SplittableRandom(role.hashCode());
        region = domain.allocate(REGION_BYTES, rights.toArray(Access[]::new));
        completions = domain.device().newCompletionQueue(capacity);
        refill();
    }

    /** Fills the region with new bytes, so that an earlier message cannot pass for the next. */
    void refill() {
        random.nextBytes(expected);
        region.segment().copyFrom(MemorySegment.ofArray(expected));
    }

    /** Notes that a range should now hold what the other end has at {@code sourceOffset}. */
    void shouldHold(int offset, LoopbackEnd source, int sourceOffset, int length) {
        System.arraycopy(source.expected, sourceOffset, expected, offset, length);
    }

    void shouldHold(int offset, long word) {
        MemorySegment.ofArray(expected).set(JAVA_LONG_UNALIGNED, offset, word);
    }

    long expectedWord(int offset) {
        return MemorySegment.ofArray(expected).get(JAVA_LONG_UNALIGNED, offset);
    }

    /** Accepts what a range holds now, where the specification leaves its contents open. */
    void accept(int offset, int length) {
        MemorySegment.copy(region.segment(), JAVA_BYTE, offset, expected, offset, length);
    }

    void compareMemory() {
        long at = region.segment().mismatch(MemorySegment.ofArray(expected));
        if (at < 0) return;
        throw Loopback.fault("Byte %d of the %s's memory is 0x%02x, and should be 0x%02x"
                .formatted(at, role, region.segment().get(JAVA_BYTE, at), expected[(int) at]));
    }

    /** Polls and does not wait for an event, so that a device whose events are broken fails only the check of events. */
    Completion next(long id) {
        List<Completion> polled = new ArrayList<>();
        long start = System.nanoTime();
        while (true) {
            boolean isLate = System.nanoTime() - start > timeout.duration().toNanos();
            if (completions.poll(completion -> polled.add(completion.copy()), 1) > 0) break;
            if (isLate)
                throw new CommandFailure("The %s's request %d has not completed in %s. See `dmesg` and `rdma link`. %s"
                        .formatted(role, id, timeout, PeerTimeout.REMEDY));
            LockSupport.parkNanos(POLL_PAUSE_NANOS);
        }
        Completion completion = polled.getFirst();
        if (completion.id() != id) throw unexpected(completion, "the completion of request " + id);
        return completion;
    }

    Completion expect(long id, Opcode opcode) {
        Completion completion = next(id);
        if (!completion.isSuccess())
            throw new CommandFailure(
                    "The %s's %s failed: %s. %s".formatted(role, opcode, completion, completion.explanation()));
        if (completion.opcode() != opcode) throw unexpected(completion, opcode.name());
        return completion;
    }

    Completion expectReceive(long id, Opcode opcode, int length) {
        Completion completion = expect(id, opcode);
        Loopback.checkEqual("The length of a receive", length, completion.length());
        return completion;
    }

    void expectFailure(long id, Status status) {
        Completion completion = next(id);
        if (completion.status() != status) throw unexpected(completion, status.name());
    }

    void expectNothing() {
        List<Completion> polled = new ArrayList<>();
        if (completions.poll(completion -> polled.add(completion.copy()), 1) > 0)
            throw unexpected(polled.getFirst(), "no completion");
    }

    private CommandFailure unexpected(Completion completion, String wanted) {
        return Loopback.fault("The %s expected %s, and got: %s".formatted(role, wanted, completion));
    }
}
