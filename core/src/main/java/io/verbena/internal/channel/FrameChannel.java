package io.verbena.internal.channel;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Carries frames between two ends, reliably and in order. A frame is some bytes and a 32-bit tag. The sender claims room,
 * writes in place and commits; polling the endpoint shows each frame to the {@link Listener} where it lies.
 *
 * <p>One frame is open at a time. A <em>token</em> is a number from 0 that the sender gives each request. Requests end in
 * order, so {@link Listener#onCompleted} speaks for all earlier requests too. One thread at a time.
 */
public interface FrameChannel {
    int NO_ROOM = -1;

    /** A flag: the listener must hear when this frame has arrived. Without it, the channel reports only some frames. */
    int SIGNALED = 1;

    /** A flag: another frame follows at once, so this frame's memory need not come back before that one's. */
    int MORE = 2;

    /** A flag: the frame wakes a peer that waits only for solicited completions, as brpc does. */
    int SOLICITED = 4;

    /** Hears from within the endpoint's poll, until the channel is closed. */
    interface Listener {
        /** The bytes are valid during the call, unless the listener {@link #holdFrame holds} them. */
        void onFrame(MemorySegment memory, long offset, int length, int tag);

        /** The request with this token has ended, which makes room for further ones. */
        default void onCompleted(int token) {}

        /** It comes once, and may come from within a call that sends. Frames that had arrived may still follow. */
        default void onBroken(String reason) {}

        /** After {@link #onBroken}: no further frame will come. A channel that cannot tell does not call this. */
        default void onLastFrameDelivered() {}

        /** The peer has used up a receive with something that is not a frame. */
        default void onUnknownRequest() {}
    }

    /** A received frame that its listener has kept. It stays readable after the channel has closed. */
    interface HeldFrame {
        /** Has the frame at index 0. The holder may use all of it, with absolute gets and puts. */
        ByteBuffer buffer();

        /** Lets the channel receive another frame in its place. */
        void release();

        /** Like {@link #release}, but the caller gets the block. Returns null, and does nothing, if none can replace it. */
        @Nullable
        Block tryDetach();
    }

    /** Returns the device whose keys {@link #read} takes. */
    Adapter adapter();

    void setListener(Listener listener);

    /** Sets the size of the largest frame that this end will build. */
    void setMaxFrameBytes(int bytes);

    /** Returns how many more frames, reads and pings the channel takes now. It is 0 once the channel has broken. */
    int sendRoom();

    /** Returns the size of the largest frame that needs no memory of the pool. */
    int maxSmallFrameBytes();

    /**
     * Like {@link #claim}, for a frame that stays within {@link #maxSmallFrameBytes}. Unless the channel has buffers of its own,
     * commit the frame before using another channel.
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
     * Adds a part of a block to the open frame without a copy, and keeps a share of the block until the frame has arrived.
     *
     * @return false if the frame has to be committed first
     */
    boolean tryAppend(Block block, long offset, int bytes);

    /** Returns the size of the open frame, or 0 if there is none. */
    int frameBytes();

    /** Sends the open frame. Like every request, it needs {@link #sendRoom}. */
    void commit(int tag, int token, int flags);

    /** Gives back the memory of a claim to which nothing has been appended. */
    void cancelClaim();

    /** Sends a frame without bytes, ahead of the open frame. */
    void sendEmpty(int tag, int token, int flags);

    /** Asks the peer's device for a sign of life, which is reported as a completion. The peer's listener hears nothing. */
    void ping(int token);

    /** Returns whether anything has come from the peer since the last call. */
    boolean takeHeard();

    /** Copies the peer's memory into a block, which the caller keeps until the token is reported. */
    void read(int token, Block target, long offset, int bytes, long remoteAddress, int remoteKey);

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

    /** Closes at once. {@code then} runs, now or in a later poll, when neither the device nor the peer touches its memory. */
    void close(Runnable then);
}
