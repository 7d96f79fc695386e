package io.verbena.internal.channel;

import io.verbena.internal.runtime.EventLoop;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The rings that an endpoint polls. An idle ring asks its peer for a doorbell and leaves, so that idle peers cost
 * nothing.
 */
final class ActiveRings {
    private static final long IDLE_CHECK_NANOS = 1_000_000;

    /** Each check wakes an endpoint that sleeps, and so costs it far more than the polls that it saves. */
    private static final long SLEEPING_IDLE_CHECK_NANOS = 10_000_000;

    /**
     * A frame whose sender has just missed the request for a doorbell is visible after this time. No processor promises
     * that, so an idle check looks once more.
     */
    private static final long STORE_DELAY_NANOS = 1000;

    private final EventLoop.Timer idleCheck;
    private final EventLoop.Timer pollAtOnce;
    private RingFrameChannel[] rings = new RingFrameChannel[4];

    private int count;

    /** One busy peer is the common case, and a loop would cost it more than its poll. */
    private @Nullable RingFrameChannel onlyRing;

    private boolean isBusy;
    private boolean hasSlept;

    ActiveRings(EventLoop loop) {
        this.idleCheck = loop.newTimer(this::checkIdle);
        this.pollAtOnce = loop.newTimer(() -> {});
    }

    void add(RingFrameChannel ring) {
        if (ring.isActive) return;
        if (count == rings.length) rings = Arrays.copyOf(rings, 2 * count);
        if (!idleCheck.isRunning()) startIdleCheck();

        rings[count++] = ring;
        ring.isActive = true;
        onlyRing = count == 1 ? ring : null;
    }

    private void startIdleCheck() {
        idleCheck.start(hasSlept ? SLEEPING_IDLE_CHECK_NANOS : IDLE_CHECK_NANOS);
        hasSlept = false;
    }

    /** Returns the work done. */
    int poll() {
        RingFrameChannel ring = onlyRing;
        return ring != null ? ring.poll() : count == 0 ? 0 : pollEach();
    }

    private int pollEach() {
        int work = 0;
        for (int i = 0; i < count; i++) work += rings[i].poll();
        return work;
    }

    /** Like {@link #poll}, but also reads the words that a busy ring checks only now and then. */
    int pollThoroughly() {
        for (int i = 0; i < count; i++) rings[i].checkAllInNextPoll();
        return pollEach();
    }

    /** Returns whether frames were moving at the last check. */
    boolean isBusy() {
        return isBusy;
    }

    /** Has each ring's next frame wake the endpoint, and keeps the endpoint awake if one has come already. */
    void prepareToSleep() {
        hasSlept = true;
        boolean hasAsked = false;
        for (int i = 0; i < count; i++) hasAsked |= rings[i].arm();
        VarHandle.fullFence();
        for (long start = System.nanoTime(); hasAsked && System.nanoTime() - start < STORE_DELAY_NANOS; )
            Thread.onSpinWait();
        for (int i = 0; i < count; i++) {
            if (rings[i].hasWork()) pollAtOnce.start(0);
        }
    }

    /** Only a sleep arms the last ring, since polling that ring costs next to nothing. */
    private void checkIdle() {
        isBusy = false;
        for (int i = count - 1; i >= 0; i--) {
            RingFrameChannel ring = rings[i];
            boolean isIdle = ring.checkIdle();
            isBusy |= !isIdle;
            // A ring that is armed is about to leave, and may have filled up since, so it is armed again.
            if (isIdle && (count > 1 || ring.isArmed())) ring.arm();
            VarHandle.fullFence();
            if (ring.isDormant() && isIdle) remove(i);
        }
        if (count > 0) startIdleCheck();
    }

    private void remove(int index) {
        rings[index].isActive = false;
        rings[index] = rings[--count];

        Arrays.fill(rings, count, count + 1, null);
        onlyRing = count == 1 ? rings[0] : null;
    }
}
