package io.verbena.conformance;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.EventType;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.verbs.AsyncEvent;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.UcQueuePair;
import io.verbena.verbs.UdQueuePair;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/** A device with a domain, a completion queue and a region that has every access right, plus assertions on them. */
public final class Host {
    public static final int MEMORY_BYTES = 1 << 20;
    public static final Duration PATIENCE = Duration.ofSeconds(30);
    /** How long to watch for something that must not happen. */
    public static final Duration QUIET = Duration.ofMillis(60);

    public final Device device;
    public final ProtectionDomain domain;
    public final CompletionQueue completions;
    public final Region memory;

    private final Provider provider;

    Host(Provider provider, Device device) {
        this.provider = provider;
        this.device = device;
        domain = device.newDomain();
        completions = device.newCompletionQueue(4096);
        memory = region(
                MEMORY_BYTES,
                Stream.of(Access.values())
                        .filter(right -> right != Access.REMOTE_ATOMIC || device.supports(Capability.ATOMICS))
                        .toArray(Access[]::new));
    }

    /** Returns a host on {@code device} whose regions are allocated by Verbena. */
    public static Host on(Device device) {
        return new Host(Provider.SHM, device);
    }

    public Region region(long bytes, Access... access) {
        return provider.memory(domain, bytes, access);
    }

    Region regionOfAnotherDomain() {
        return provider.memory(device.newDomain(), 4096, Access.values());
    }

    public RcQueuePair rc(QueuePairOptions options) {
        return domain.newRcQueuePair(completions, options);
    }

    UcQueuePair uc(QueuePairOptions options) {
        return domain.newUcQueuePair(completions, options);
    }

    public UdQueuePair activeUd(QueuePairOptions options) {
        UdQueuePair pair = domain.newUdQueuePair(completions, options);
        pair.activate();
        return pair;
    }

    public static void join(ConnectedQueuePair first, ConnectedQueuePair second) {
        first.connect(QueuePairAddress.fromBytes(second.address().toBytes()));
        second.connect(QueuePairAddress.fromBytes(first.address().toBytes()));
    }

    /** Reads the remote region a few times, so that a provider that maps memory on first use has mapped it. */
    public void warmUp(RcQueuePair pair, RemoteRegion remote) {
        try (Region scratch = region(8, Access.LOCAL_WRITE)) {
            for (int i = 0; i < 4; i++) {
                assertThat(pair.tryRead(-1, scratch, 0, 1, remote, 0)).isTrue();
                expect(-1, Opcode.READ);
            }
        }
    }

    /** Shortens an idle queue pair's timeout. Call this after the steps for which a slow machine needs the long one. */
    public void shortenTimeout(RcQueuePair pair, int timeout, int retryCount) throws InterruptedException {
        pair.modify(QueuePairState.SQD);
        expectEvent(EventType.SQ_DRAINED);
        pair.modify(
                QueuePairState.SQD,
                QueuePairAttributes.builder()
                        .timeout(timeout)
                        .retryCount(retryCount)
                        .build());
        pair.modify(QueuePairState.RTS);
    }

    public Completion next() {
        return next(completions);
    }

    public static Completion next(CompletionQueue queue) {
        List<Completion> taken = take(queue, PATIENCE);
        assertThat(taken).as("a completion within %s", PATIENCE).hasSize(1);
        return taken.getFirst();
    }

    /** Takes the next completion, and asserts that it is a success with this id and opcode. */
    public Completion expect(long id, Opcode opcode) {
        Completion completion = expect(id, Status.SUCCESS);
        assertThat(completion.opcode()).isEqualTo(opcode);
        return completion;
    }

    public Completion expect(long id, Status status) {
        Completion completion = next();
        assertThat(completion.status()).as("%s", completion).isEqualTo(status);
        assertThat(completion.id()).as("%s", completion).isEqualTo(id);
        return completion;
    }

    public void expectNothing() {
        expectNothing(completions);
    }

    static void expectNothing(CompletionQueue queue) {
        assertThat(take(queue, QUIET)).isEmpty();
    }

    /** Waits for one completion, and returns an empty list after the timeout. */
    static List<Completion> take(CompletionQueue queue, Duration timeout) {
        List<Completion> taken = new ArrayList<>();
        try {
            queue.await(completion -> taken.add(completion.copy()), 1, timeout);
        } catch (InterruptedException interrupted) {
            throw new AssertionError(interrupted);
        }
        return taken;
    }

    /** Takes the next event and asserts its type. Skips COMM_EST, which devices may or may not raise. */
    public AsyncEvent expectEvent(EventType type) throws InterruptedException {
        AsyncEvent event;
        do event = device.awaitEvent(PATIENCE).orElseThrow(() -> new AssertionError("No " + type));
        while (event.type() == EventType.COMM_EST);
        assertThat(event.type()).isEqualTo(type);
        return event;
    }

    /** Fills a range with bytes that depend on the seed, and returns them. */
    public byte[] fill(long offset, int length, long seed) {
        return fill(memory, offset, length, seed);
    }

    public static byte[] fill(Region region, long offset, int length, long seed) {
        byte[] bytes = new byte[length];
        new Random(seed).nextBytes(bytes);
        MemorySegment.copy(bytes, 0, region.segment(), JAVA_BYTE, offset, length);
        return bytes;
    }

    public byte[] bytes(long offset, int length) {
        return bytes(memory, offset, length);
    }

    public static byte[] bytes(Region region, long offset, int length) {
        return region.segment().asSlice(offset, length).toArray(JAVA_BYTE);
    }
}
