#version 330
// KIND is BODY, OWN_HAIR, HAIR or CLOTH. Colours are BGR throughout.
uniform sampler2D colours, noise;
uniform vec3 colour, second, bottom, skin, toward_sun, sun, sky, ground, up, head_up;
uniform vec4 pattern, head;  // the head's centre and height
uniform float gloss, redressed, skin_gain, waist, hair_from, brim, own_level;
in vec3 at_rest, seen_at, facing;
in vec2 place;
in float bare;
out vec4 pixel;

float luma(vec3 c) { return dot(c, vec3(0.114, 0.587, 0.299)); }

vec3 cloth() {
    vec2 where = vec2(at_rest.x + at_rest.z, at_rest.y);
    float blot = textureLod(noise, where * pattern.xy + pattern.w, 0).x;
    return mix(colour, second, smoothstep(pattern.z, pattern.z + 0.03, blot));
}

// The head, as a ball, shades the neck and shoulders. A brim, as a disc, shades the face.
float sunlit(vec3 from_head) {
    float along = -dot(from_head, toward_sun);
    float miss = length(from_head + along * toward_sun);
    float lit = along > 0.25 ? smoothstep(0.33, 0.43, miss) : 1;
    float below = 0.17 - dot(from_head, head_up), rise = max(dot(toward_sun, head_up), 0.01);
    float crossing = length(from_head + toward_sun * below / rise);
    return below > 0.03 && brim > 0 ? lit * smoothstep(brim - 0.05, brim + 0.05, crossing) : lit;
}

void main() {
    float shine = gloss;
#if KIND == BODY
    vec3 own = texture(colours, place).xyz;
    float unlike_skin = length(own / (luma(own) + 0.02) - skin / (luma(skin) + 0.02))
        + 0.4 * abs(log((luma(own) + 0.02) / (luma(skin) + 0.02)));
    float clothed = smoothstep(0.25, 0.4, unlike_skin) * (1 - bare);
    float folds = textureLod(noise, vec2(at_rest.x + at_rest.z, at_rest.y) * 0.05, 0).x;
    float detail = clamp((luma(own) + 0.05) / (luma(textureLod(colours, place, 5).xyz) + 0.05), 0.5, 1.5);
    vec3 worn = (at_rest.y > waist ? bottom : cloth()) * detail * (1 + 0.5 * pattern.w * (folds - 0.5));
    vec3 albedo = mix(own * mix(skin_gain, 1, clothed), worn, clothed * redressed);
    shine = mix(0.06, gloss, clothed);
#elif KIND == OWN_HAIR
    vec4 own = texture(colours, place);
    if (own.a < 0.35 || at_rest.y < hair_from) discard;
    vec3 albedo = colour * mix(1, min(luma(own.xyz) / own_level, 2), 0.7);
#elif KIND == HAIR
    float strand = textureLod(noise, place * pattern.xy + pattern.w, 0).x;
    if (place.y > 0.8 + 0.4 * strand) discard;
    vec3 albedo = mix(colour, second, smoothstep(-0.3, 0.6, at_rest.y));
    albedo *= 1 + 1.6 * pattern.z * (strand - 0.5);
    shine *= 2 * strand;
#else
    vec3 albedo = cloth();
#endif
    vec3 toward_eye = -normalize(seen_at), n = normalize(facing);
    n = dot(n, toward_eye) < -0.15 ? -n : n;
    vec3 from_head = (seen_at - head.xyz) / head.w;
    float lit = sunlit(from_head), direct = max((dot(n, toward_sun) + 0.1) / 1.1, 0);
    float under_the_head = smoothstep(0.25, 0.5, -dot(from_head, head_up));
    float open = 1 - 0.5 * under_the_head * (1 - smoothstep(0.45, 0.95, length(from_head)));
    vec3 ambient = mix(ground, sky, 0.5 + 0.5 * dot(n, up)) * open;
    float highlight = pow(max(dot(n, normalize(toward_sun + toward_eye)), 0), 24);
    vec3 light = albedo * albedo * (ambient + sun * direct * lit);
    light += shine * (highlight * sun * lit + 0.05 * ambient);
    pixel = vec4(sqrt(light / (1 + 0.25 * light)), 1);
}
