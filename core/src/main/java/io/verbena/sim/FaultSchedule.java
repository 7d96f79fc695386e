package io.verbena.sim;

import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.random.RandomGenerator;

/** Schedules random faults, drawn from a simulation's seed. */
final class FaultSchedule {
    private static final int MAX_FAULTS = 12;

    private FaultSchedule() {}

    static void schedule(Simulation simulation, List<Device> devices, Duration span, int crashes) {
        RandomGenerator random = simulation.random();
        Conditions before = simulation.conditions();
        simulation.setConditions(Conditions.draw(random));
        for (int left = random.nextInt(MAX_FAULTS); left > 0; left--) {
            Duration start = randomFraction(span, random);
            Duration length = randomFraction(span.minus(start), random).dividedBy(1 << random.nextInt(6));
            Device first = devices.get(random.nextInt(devices.size()));
            Device second = devices.get(random.nextInt(devices.size()));
            boolean bothWays = random.nextBoolean();
            Runnable fault = switch (random.nextInt(4)) {
                case 0 -> () -> simulation.setConditions(Conditions.draw(random));
                case 1 -> () -> simulation.pause(first, length);
                case 2 -> () -> stallInTurn(simulation, devices, length);
                default ->
                    () -> {
                        simulation.cut(first, second);
                        if (bothWays) simulation.cut(second, first);
                        simulation.schedule(length, () -> simulation.heal(first, second));
                    };
            };
            simulation.schedule(start, fault);
        }
        List<Device> victims = new ArrayList<>(devices);
        Collections.shuffle(victims, random);
        victims.stream()
                .limit(crashes)
                .forEach(victim -> simulation.schedule(randomFraction(span, random), () -> simulation.crash(victim)));
        simulation.schedule(span, () -> simulation.setConditions(before));
    }

    /** Stalls some links at random times and for random spans, so that they are released in another order. */
    private static void stallInTurn(Simulation simulation, List<Device> devices, Duration length) {
        RandomGenerator random = simulation.random();
        Duration half = length.dividedBy(2);
        for (int links = 1 + random.nextInt(2 * devices.size()); links > 0; links--) {
            Device from = devices.get(random.nextInt(devices.size()));
            Device to = devices.get(random.nextInt(devices.size()));
            Duration stall = randomFraction(half, random);
            simulation.schedule(randomFraction(half, random), () -> simulation.stall(from, to, stall));
        }
    }

    private static Duration randomFraction(Duration whole, RandomGenerator random) {
        return Duration.ofNanos(random.nextLong(Math.max(1, whole.toNanos())));
    }
}
