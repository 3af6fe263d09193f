#version 330
uniform mat4 bones[19];  // from rest to the camera's frame
uniform vec4 lens;       // focal lengths over half the picture's sides; the near and far planes
in vec3 position, normal;
in vec2 uv;
in vec3 skinning;
out vec3 at_rest, seen_at, facing;
out vec2 place;
out float bare;

float is_bare(float bone) { return float(bone == 3 || bone == 4 || bone == 8 || bone == 15); }

void main() {
    mat4 moved = bones[int(skinning.x)] * skinning.z + bones[int(skinning.y)] * (1 - skinning.z);
    at_rest = position;
    place = uv;
    bare = is_bare(skinning.x);  // neck, head and hands
    seen_at = (moved * vec4(position, 1)).xyz;
    facing = mat3(moved) * normal;
    float depth = (seen_at.z * (lens.w + lens.z) - 2 * lens.w * lens.z) / (lens.w - lens.z);
    gl_Position = vec4(lens.xy * seen_at.xy, depth, seen_at.z);
}
