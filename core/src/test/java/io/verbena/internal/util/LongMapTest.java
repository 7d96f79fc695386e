package io.verbena.internal.util;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.LongRange;
import net.jqwik.api.constraints.Size;

class LongMapTest {
    @Property(tries = 200)
    void itAgreesWithAHashMap(@ForAll @Size(max = 300) List<@LongRange(min = -40, max = 40) Long> toggled) {
        var map = new LongMap<String>();
        Map<Long, String> model = new HashMap<>();
        for (long key : toggled) {
            boolean added = map.add(key << 24, "v" + key);
            assertThat(added).isEqualTo(model.putIfAbsent(key, "v" + key) == null);
            if (!added) assertThat(map.remove(key << 24)).isEqualTo(model.remove(key));
        }

        for (long key = -40; key <= 40; key++) assertThat(map.get(key << 24)).isEqualTo(model.get(key));
        assertThat(map.values()).containsExactlyInAnyOrderElementsOf(model.values());
    }
}
