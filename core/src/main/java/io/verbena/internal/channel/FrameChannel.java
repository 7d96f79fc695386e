package io.verbena.internal.channel;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Carries frames between two ends, reliably and in order. A frame is some bytes and a 32-bit tag. The sender claims
 * room, writes in place and commits; polling the endpoint shows each frame to the {@link Listener} where it lies.
 *
 * <p>One frame is open at a time. A <em>token</em> is a number from 0 that the sender gives each request. Requests end
 * in order, so {@link Listener#onCompleted} speaks for all earlier requests too. One thread at a time.
 */
public interface FrameChannel {
    int NO_ROOM = -1;
    long NO_TAG = -1;

    /** A flag: the listener must hear when this frame has arrived. Without it, the channel reports only some frames. */
    int SIGNALED = 1;

    /** A flag: another frame follows at once, so this frame's memory need not come back before that one's, and an empty frame may wait to leave with it. */
    int MORE = 2;

    /** A flag: the frame wakes a peer that waits only for solicited completions, as brpc does. */
    int SOLICITED = 4;

    /** Hears from within the endpoint's poll, until the channel is closed. */
    interface Listener {
        /** The bytes are valid during the call, unless the listener {@link #holdFrame holds} them. */
        void onFrame(MemorySegment memory, long offset, int length, int tag);

        /** The request with this token has ended, which makes room for further ones. */
        default void onCompleted(int token) {}

        /** The channel has room again, although none of the listener's requests has ended. */
        default void onRoom() {}

        /** It comes once, and may come from within a call that sends. Frames that had arrived may still follow. */
        default void onBroken(String reason) {}

        /** After {@link #onBroken}: no further frame will come. A channel that cannot tell does not call this. */
        default void onLastFrameDelivered() {}

        /** The peer has used up a receive with something that is not a frame. */
        default void onUnknownRequest() {}
    }

    /**
     * A received frame that its listener has kept. Frames are released in the order of their arrival. A frame stays
     * readable after the channel has closed.
     */
    interface HeldFrame {
        /** Copies bytes of the frame, and leaves the target's position as it is. */
        void get(int offset, ByteBuffer target, int position, int length);

        /** Returns a read-only view of bytes of the frame, which is valid until the next poll. */
        MemorySegment slice(int offset, int length);

        /** Adds bytes to the frame, which has room up to the size of a receive block. */
        void put(int offset, MemorySegment source, long sourceOffset, int length);

        /** Lets the channel receive another frame in its place. */
        void release();

        /**
         * Like {@link #release}, but the caller gets the block. Returns null, and does nothing, if none can replace it.
         */
        @Nullable
        Block tryDetach();
    }

    /** Returns the device whose keys {@link #read} takes. */
    Adapter adapter();

    /** Returns whether frames are written straight into memory that the peer reads, and that no other peer has seen. */
    default boolean isSharedMemory() {
        return false;
    }

    void setListener(Listener listener);

    /** Sets the size of the largest frame that this end will build. */
    void setMaxFrameBytes(int bytes);

    /** Returns that size, or less if the channel takes no frames so large. */
    int maxFrameBytes();

    /** Returns how many more frames, reads and pings the channel takes now. It is 0 once the channel has broken. */
    int sendRoom();

    /** Returns the size of the largest frame that needs no memory of the pool. */
    int maxSmallFrameBytes();

    /**
     * Like {@link #claim}, for a frame that stays within {@link #maxSmallFrameBytes}. Unless the channel has buffers of
     * its own, commit the frame before using another channel.
     */
    int claimSmall(int bytes);

    /**
     * Finds room at the end of the open frame, and returns its offset in {@link #buffer}.
     *
     * @return {@link #NO_ROOM} if the frame or the pool is full
     * @throws RdmaException if the device cannot register the pool's memory
     */
    int claim(int bytes);

    MemorySegment buffer();

    /** Returns the same memory as {@link #buffer}, for absolute puts. */
    ByteBuffer byteBuffer();

    /** Adds bytes that have been claimed and written to the open frame. */
    void append(int bytes);

    /**
     * Adds a part of a block to the open frame without a copy, and keeps a share of the block until the frame has
     * arrived. A channel on {@link #isSharedMemory shared memory} copies the bytes instead.
     *
     * @return false if the frame has to be committed first
     */
    boolean tryAppend(Block block, long offset, int bytes);

    /** Returns the size of the open frame, or 0 if there is none. */
    int frameBytes();

    /** Sends the open frame. Like every request, it needs {@link #sendRoom}. */
    void commit(int tag, int token, int flags);

    /**
     * Like {@link #claimSmall}, for the whole of a new frame. It also fails if that frame could not be sent at once.
     */
    default int claimWhole(int bytes) {
        return sendRoom() > 0 ? claimSmall(bytes) : NO_ROOM;
    }

    /** Sends the frame that {@link #claimWhole} has found room for, with the token 0. */
    default void commitWhole(int bytes, int tag) {
        append(bytes);
        commit(tag, 0, 0);
    }

    /** Gives back the memory of a claim to which nothing has been appended. */
    void cancelClaim();

    /** Sends a frame without bytes, ahead of the open frame. */
    void sendEmpty(int tag, int token, int flags);

    /**
     * Like {@link #sendEmpty}, for a tag that any later tag makes needless, so that the peer's listener may never see
     * it.
     *
     * @return false, and does nothing, unless that costs less than a frame
     */
    default boolean tryAcknowledge(int tag) {
        return false;
    }

    /** Returns the unsigned tag of a {@link #tryAcknowledge} that the listener has yet to see, or {@link #NO_TAG}. */
    default long peekAcknowledgement() {
        return NO_TAG;
    }

    /** Tells that the last frame will get no answer, so that every poll should look for a bare acknowledgement. */
    default void expectAcknowledgement() {}

    /**
     * Asks the peer's device for a sign of life, which is reported as a completion. The peer's listener hears nothing.
     */
    void ping(int token);

    /** Returns whether anything has come from the peer since the last call. */
    boolean takeHeard();

    /** Copies the peer's memory into a block, which the caller keeps until the token is reported. */
    void read(int token, Block target, long offset, int bytes, long remoteAddress, int remoteKey);

    /**
     * Like {@link #read}, but the copy is made within the call, and does not wait for earlier reads.
     *
     * @return false if the device cannot do that now. The target's bytes may then have changed
     */
    default boolean tryReadNow(Block target, long offset, int bytes, long remoteAddress, int remoteKey) {
        return false;
    }

    /** Returns whether frames that have been committed still hold memory of the pool. */
    boolean holdsPoolMemory();

    /** Returns whether every request has been reported. */
    boolean isIdle();

    /** Keeps the frame of the present {@link Listener#onFrame} call. Only a channel with buffers of its own can. */
    HeldFrame holdFrame();

    /** Shows the listener every frame that has arrived by now. Do not call it from within a listener. */
    void deliverArrived();

    /** Breaks the channel, so that the peer's further frames are neither received nor acknowledged. */
    void stop();

    /**
     * Closes at once. {@code then} runs, now or in a later poll, when neither the device nor the peer touches its
     * memory.
     */
    void close(Runnable then);
}
