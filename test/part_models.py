"""Small model files for tests, written as CAD programs and scanners write them. Lengths are in metres."""

import struct
from pathlib import Path

import numpy as np


def make_prism(outline, height):
    """Return vertices and polygonal faces."""
    count = len(outline)
    sides = [[index, (index + 1) % count, count + (index + 1) % count, count + index] for index in range(count)]
    vertices = [(x, y, z) for z in (0, height) for x, y in outline]
    return vertices, [list(range(count))[::-1], list(range(count, 2 * count)), *sides]


def write_obj(name, vertices, faces):
    lines = [f"v {x:.7f} {y:.7f} {z:.7f}" for x, y, z in vertices]
    lines += ["f " + " ".join(str(index + 1) for index in face) for face in faces]
    Path(name).write_text("\n".join(lines) + "\n")


def write_binary_ply(name, vertices, faces):
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    face_bytes = b"".join(struct.pack(f"<B{len(face)}i", len(face), *face) for face in faces)
    Path(name).write_bytes(header.encode() + np.array(vertices, "<f4").tobytes() + face_bytes)


def write_step(name, vertices, faces, unit):
    """Write a faceted solid with planar `faces`. `unit` is "inch" or "millimetre", and applies to `vertices`."""
    entities = []

    def add(text):
        entities.append(f"#{len(entities) + 1}={text};")
        return f"#{len(entities)}"

    def add_vector(kind, values):
        return add(f"{kind}('',({','.join(f'{value:.6f}' for value in values)}))")

    length_unit = add("(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.MILLI.,.METRE.))")
    if unit == "inch":
        measure = add(f"LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),{length_unit})")
        exponents = add("DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.)")
        length_unit = add(f"(CONVERSION_BASED_UNIT('INCH',{measure})LENGTH_UNIT()NAMED_UNIT({exponents}))")
    context = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({length_unit}))REPRESENTATION_CONTEXT('',''))"
    )
    points = [add_vector("CARTESIAN_POINT", vertex) for vertex in vertices]
    surfaces = []
    for face in faces:
        corners = np.array(vertices)[face]
        normal = add_vector("DIRECTION", np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0))
        axes = add(f"AXIS2_PLACEMENT_3D('',{points[face[0]]},{normal},$)")
        loop = add(f"POLY_LOOP('',({','.join(points[index] for index in face)}))")
        bound = add(f"FACE_OUTER_BOUND('',{loop},.T.)")
        plane = add(f"PLANE('',{axes})")
        surfaces.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    shell = add(f"CLOSED_SHELL('',({','.join(surfaces)}))")
    solid = add(f"FACETED_BREP('',{shell})")
    representation = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{context})")
    application = add("APPLICATION_CONTEXT('')")
    product_context = add(f"PRODUCT_CONTEXT('',{application},'mechanical')")
    product = add(f"PRODUCT('part','part','',({product_context}))")
    formation = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    design = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{application},'design')")
    definition = add(f"PRODUCT_DEFINITION('','',{formation},{design})")
    shape = add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
    add(f"SHAPE_DEFINITION_REPRESENTATION({shape},{representation})")
    header = "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
    lines = ["ISO-10303-21;", "HEADER;", header, "ENDSEC;", "DATA;", *entities, "ENDSEC;", "END-ISO-10303-21;"]
    Path(name).write_text("\n".join(lines) + "\n")
