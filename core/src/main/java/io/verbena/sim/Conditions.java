package io.verbena.sim;

import java.time.Duration;
import java.util.random.RandomGenerator;

/** How the network treats packets. Every chance is from 0 to 1, and applies to each packet independently. */
public final class Conditions {
    private final Builder values;

    private Conditions(Builder values) {
        this.values = values;
    }

    /** Returns a network with 100 Gb/s, a delay of 5 µs one way, and no faults. */
    public static Conditions defaults() {
        return builder().build();
    }

    /** Returns random bad conditions. */
    public static Conditions draw(RandomGenerator random) {
        return builder()
                .loss(randomChance(random, 0.15))
                .duplication(randomChance(random, 0.1))
                .corruption(randomChance(random, 0.05))
                .reordering(randomChance(random, 0.2))
                .delay(Duration.ofNanos(1000L << random.nextInt(10)))
                .lateness(Duration.ofNanos(1000L << random.nextInt(16)))
                .bitsPerSecond(100_000_000L << random.nextInt(11))
                .queueBytes(16_384L << random.nextInt(8))
                .build();
    }

    private static double randomChance(RandomGenerator random, double max) {
        return random.nextBoolean() ? 0 : max * random.nextDouble();
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /** The chance that a packet vanishes. */
    public double loss() {
        return values.loss;
    }

    /** The chance that a packet is duplicated. The copy arrives up to {@link #lateness} later. */
    public double duplication() {
        return values.duplication;
    }

    /** The chance that one bit of a packet is flipped. */
    public double corruption() {
        return values.corruption;
    }

    /** The chance that a packet is delayed by up to {@link #lateness}, so that later packets can overtake it. */
    public double reordering() {
        return values.reordering;
    }

    /** The time that every packet takes, one way. */
    public Duration delay() {
        return values.delay;
    }

    /** The longest extra delay of a reordered or duplicated packet: 20 µs by default. */
    public Duration lateness() {
        return values.lateness;
    }

    /** The speed of each device's link, in each direction. */
    public long bitsPerSecond() {
        return values.bitsPerSecond;
    }

    /**
     * The time that a device takes to send one packet, if that is longer than its link takes: 0 by default, as for a NIC. About
     * 2 µs stands for {@code udp} without segmentation offload.
     */
    public Duration packetTime() {
        return values.packetTime;
    }

    /** How many bytes the switch queues for one device before it drops further packets: 4 MiB by default. */
    public long queueBytes() {
        return values.queueBytes;
    }

    @Override
    public String toString() {
        return "loss %.3f, duplication %.3f, corruption %.3f, reordering %.3f, delay %s, lateness %s, %d bit/s, %s a packet, queue of %d bytes"
                .formatted(
                        loss(),
                        duplication(),
                        corruption(),
                        reordering(),
                        delay(),
                        lateness(),
                        bitsPerSecond(),
                        packetTime(),
                        queueBytes());
    }

    /** Builds {@link Conditions}, whose methods say what each value means. */
    public static final class Builder {
        private double loss;
        private double duplication;
        private double corruption;
        private double reordering;
        private Duration delay = Duration.ofNanos(5000);
        private Duration lateness = Duration.ofNanos(20_000);
        private long bitsPerSecond = 100_000_000_000L;
        private Duration packetTime = Duration.ZERO;
        private long queueBytes = 4 << 20;

        private Builder() {}

        public Builder loss(double value) {
            loss = checkChance("loss", value);
            return this;
        }

        public Builder duplication(double value) {
            duplication = checkChance("duplication", value);
            return this;
        }

        public Builder corruption(double value) {
            corruption = checkChance("corruption", value);
            return this;
        }

        public Builder reordering(double value) {
            reordering = checkChance("reordering", value);
            return this;
        }

        public Builder delay(Duration value) {
            delay = checkDuration("delay", value);
            return this;
        }

        public Builder lateness(Duration value) {
            lateness = checkDuration("lateness", value);
            return this;
        }

        public Builder bitsPerSecond(long value) {
            bitsPerSecond = checkPositive("bitsPerSecond", value);
            return this;
        }

        public Builder packetTime(Duration value) {
            packetTime = checkDuration("packetTime", value);
            return this;
        }

        public Builder queueBytes(long value) {
            queueBytes = checkPositive("queueBytes", value);
            return this;
        }

        public Conditions build() {
            return new Conditions(copy());
        }

        private Builder copy() {
            return new Builder()
                    .loss(loss)
                    .duplication(duplication)
                    .corruption(corruption)
                    .reordering(reordering)
                    .delay(delay)
                    .lateness(lateness)
                    .bitsPerSecond(bitsPerSecond)
                    .packetTime(packetTime)
                    .queueBytes(queueBytes);
        }

        private static double checkChance(String name, double value) {
            if (value >= 0 && value <= 1) return value;
            throw new IllegalArgumentException(name + " is a chance from 0 to 1, not " + value + ".");
        }

        private static Duration checkDuration(String name, Duration value) {
            if (!value.isNegative() && value.toDays() == 0) return value;
            throw new IllegalArgumentException(name + " must be from 0 to under a day, not " + value + ".");
        }

        private static long checkPositive(String name, long value) {
            if (value > 0) return value;
            throw new IllegalArgumentException(name + " must be above 0, not " + value + ".");
        }
    }
}
